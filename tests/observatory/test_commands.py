"""`domo agora`, against the real services."""

import asyncio
import json
from functools import partial

import pytest

from tests.cli.stacks import Domo, environment
from tests.observatory.playing import found, play
from tests.support.repositories import git

CLAIM = "Refunds can exceed [bold]the order\x1b[2J."


@pytest.fixture
def cli(world, tmp_path):
    token = world.operator.http.headers["Authorization"].removeprefix("Bearer ")
    return Domo(environment(tmp_path / "config", DOMO_URL=world.url, DOMO_API_TOKEN=token))


@pytest.fixture
def domo(cli):
    return partial(asyncio.to_thread, cli)


@pytest.fixture
def fails(cli):
    return partial(asyncio.to_thread, cli.fails)


async def test_from_triage_over_a_fix_to_the_merge_and_its_report(sandbox, remote, domo, fails, tmp_path):
    task = "\ufeff# Partial refunds\r\n\r\nNever more than the total.\r\n"
    assert "is in triage" in await domo("agora", "start", "shop", "-", stdin=task)
    cap = (await play(sandbox, 1))["suggested_cap"]
    said = await domo("agora", "follow", 1)
    assert "Triage picks standard.\n  It moves money" in said
    assert f"$ domo queues accept 1 --cap {cap}" in said

    assert "The pipeline is fast." in await domo("agora", "choose", 1, "--kind", " Fast", "--agents", "codex, claude")
    await domo("queues", "accept", 1, "--cap", cap)
    refused = await play(sandbox, 1, review=found(CLAIM))
    assert "$ domo agora show 1" in await domo("inbox")
    said = await domo("agora", "show", 1)
    assert "Conformance review by claude: 1 finding" in said
    assert ">    3      if cents > order.total:" in said
    assert r"Refunds can exceed [bold]the order\x1b[2J." in said
    assert "$ domo agora fix 1 1-R1" in said
    assert "its verdict is refused. You can: override, fix, reject" in await fails("agora", "merge", 1, "--yes")

    await domo("agora", "fix", 1, "1-r1,", "--reason", "Count the earlier refunds.")
    tree = (await play(sandbox, 1))["tree"]
    assert "domo agora show 1" in await fails("queues", "land", 1, "--yes")
    assert f"To land this, add: --tree {tree[:12]}" in await fails("agora", "merge", 1)
    assert "Read it again" in await fails("agora", "merge", 1, "--tree", refused["tree"])
    await domo("agora", "merge", 1, "--tree", tree[:12])
    await play(sandbox, 1)
    assert git(remote, "rev-parse", "main^{tree}") == tree
    assert (await domo("agora", "list")).splitlines()[1].split()[2:] == [
        *("fast", "landed", "approved", "$0.60", "Partial", "refunds")
    ]

    for name in ("report.json", "report.HTML"):
        await domo("agora", "report", 1, "--output", tmp_path / name)
    verified = json.loads(await domo("agora", "verify", tmp_path / "report.json", "--json"))
    assert (verified["tree"], verified["verdict"]["status"]) == (tree, "approved")
    assert verified["sha256"] in (tmp_path / "report.HTML").read_text()
    assert "It is HTML" in await fails("agora", "verify", tmp_path / "report.HTML")
    assert "Cannot write" in await fails("agora", "report", 1, "--output", tmp_path)


@pytest.mark.slow
async def test_every_other_decision(sandbox, remote, domo, fails):
    assert "A budget is chosen on acceptance" in await fails("agora", "start", "shop", "Refunds", "--usd", 5)
    await domo("agora", "start", "shop", "Refunds", "--kind", "max", "--cap", 40, "--usd", 50)
    await play(sandbox, 1, ratify={"ratify": False, "objections": ["It has no tests."]})
    assert "It has no tests." in await domo("agora", "show", 1, "--full")
    await domo("agora", "accept-plan", 1)
    await play(sandbox, 1)
    assert "$ domo agora diff 1 2\n  $ domo agora pick 1 claude" in await domo("agora", "follow", 1)
    assert "+def refund" in await domo("agora", "diff", 1, 2)
    assert "has no examination 9" in await fails("agora", "diff", 1, 9)

    await domo("agora", "pick", 1, "codex")
    await play(sandbox, 1, audit=lambda agent: found(CLAIM) if agent == "claude" else "Looks fine to me!")
    assert "Looks fine to me!" in await domo("agora", "show", 1, "--full")
    await domo("agora", "retry", 1)
    await play(sandbox, 1, audit=found("The tax is wrong.", file="shop/tax.py"))
    assert "$ domo agora propose 1 2-B1" in await domo("agora", "show", 1)
    assert "Queue 2 is proposed" in await domo("agora", "propose", 1, "2-B1")
    assert "Found by claude, and missed by the review of claude." in await domo("agora", "scoreboard")
    said = await domo("agora", "override", 1, "-", "--yes", stdin="Support needs it today.\n")
    assert "The verdict is refused. The audit has" in said
    assert (await play(sandbox, 1))["outcome"] == "landed"
    assert ": Support needs it today." in await domo("agora", "show", 1)

    await domo("agora", "start", "shop", "More refunds", "--kind", "fast")
    await domo("agora", "triage", 3)
    await domo("queues", "accept", 3, "--cap", 9)
    await play(sandbox, 3, triage={"pipeline": "fast", "reason": "It is small."})
    await domo("agora", "reject", 3, "--reason", "Not now.")
    assert (await play(sandbox, 3))["outcome"] == "rejected"
