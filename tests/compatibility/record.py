"""`make release`: records what this version offers and stores, in a new folder of `releases`.

It is written as tests, for their servers, and a run of the suite does not collect it.
"""

import asyncio
import json
import re
import subprocess
from functools import partial
from importlib.metadata import version

import pytest

from domo_cli.stack import binaries
from domo_cli.stack.home import occupied
from domo_cli.stack.ports import free_port
from domo_cli.stack.postgres import postgres
from tests.agora import players
from tests.backups.volumes import domo
from tests.cli.test_manual import ROOT
from tests.compatibility import commands, conversation
from tests.compatibility.releases import FOLDER
from tests.e2e.conftest import stack  # noqa: F401
from tests.hub.members import room  # noqa: F401
from tests.support.waiting import eventually

_WORKER = 'test "$WORD" = swordfish; date +%N >> días.txt; git add .; git commit -qm Work; echo "Fatto ✓"'


@pytest.fixture(scope="module")
def release():
    folder = FOLDER / version("maggiordomo")
    assert not folder.exists(), f"{folder.name} is recorded already. Raise the version in pyproject.toml."
    folder.mkdir(parents=True)
    return folder


def write(file, value):
    file.write_text(json.dumps(value, indent=0, ensure_ascii=False) + "\n", encoding="utf-8")


async def test_the_interface(release, room):  # noqa: F811
    for name, url in (("gateway", room.world.url), ("door", room.world.door_url)):
        write(release / f"{name}.openapi.json", await room.operator.get(f"{url}/openapi.json"))
    write(release / "commands.json", commands.described())
    documented = {name for page in ROOT.glob("docs/*.md") for name in re.findall(r"DOMO_\w+", page.read_text())}
    write(release / "settings.json", sorted(commands.settings() & documented))
    write(release / "room.json", await conversation.played(room, conversation.SCRIPT))


async def test_the_stored_data(release, stack):  # noqa: F811
    await stack.up()
    op = stack.operator
    paths, facts = await used(op)
    replies = {path: (await op.http.get(path)).raise_for_status().json() for path in paths}
    write(release / "stored.json", facts | {"replies": replies})
    (release / "report.json").write_bytes((await op.http.get(f"/pipelines/{facts['pipeline']}/report")).content)
    assert await stack.down() == 0

    await asyncio.to_thread(domo, "backup", release / "backup.domo", "--home", stack.home)
    with occupied(stack.home) as home:
        async with postgres(home, free_port()) as url:
            argv = (binaries.postgres_folder() / "pg_dump", "--no-privileges", url)
            dump = await asyncio.to_thread(subprocess.check_output, argv)
    # An older psql does not know these.
    (release / "database.sql").write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))


async def used(op):
    """Leaves something of each kind. Returns the routes that show it, and what a later version needs to go on."""
    proposal = (await op.post("/sample"))["id"]
    await op.patch("/projects/greeter", min_docs=[], landing="auto", hosts=["pypi.org"], caches=[".cache/uv"])
    await op.put("/secrets/word", value="swordfish")
    await op.put("/projects/greeter/documents/notes", text="Zuerst.\n")
    await op.put("/projects/greeter/documents/notes", text="Dann: 你好 🌍\n")
    await op.post("/agents", name="worker", harness="command", command=["sh", "-ec", _WORKER], secrets={"WORD": "word"})
    await players.add_players(op)
    remote = (await op.post("/agents", name="far", harness="remote"))["token"]
    await op.post("/room/messages", client_id="first", text="Buongiorno ☕")

    landed = await op.start("Note the day.", project="greeter", agent="worker")
    await op.until(landed, outcome="landed")
    pipeline = await players.propose(op, project="greeter", kind="standard")
    await players.accept(op, pipeline)
    approved = await players.until(op, pipeline, status="approved")
    await eventually(partial(players.decide, op, approved, "merge"))
    await op.until(pipeline, outcome="landed")
    paused = await op.start("Note the day.", "And again.", cap=1, project="greeter", agent="worker")
    await op.until(paused, reason="step_cap")
    job = await op.post(
        "/cron", project="greeter", name="nightly", schedule="0 3 * * *", timezone="Europe/Rome", command="echo ok"
    )
    await op.until((await op.post(f"/cron/{job['id']}/run"))["queue"], state="closed")
    await op.patch(f"/cron/{job['id']}", enabled=False)

    async def has_settled():
        assert [item["queue"] for item in await op.items("/inbox")] == [proposal, paused]
        return len(await op.items("/landings", ended=True)) == 2

    await eventually(has_settled)
    queues = (proposal, landed, pipeline, paused)
    paths = [
        *("/projects", "/agents", "/roles", "/secrets", "/queues", "/runs", "/inbox", "/cron", "/room/messages"),
        *("/landings?ended=true", f"/cron/{job['id']}/history", f"/pipelines/{pipeline}"),
        *("/projects/greeter/documents/notes?version=1", "/search/documents?q=你好"),
        *(f"/queues/{queue}" for queue in queues),
        *(f"/events?queue={queue}" for queue in (landed, paused)),
        *(f"/runs/{run['id']}/transcript" for run in await op.items("/runs", queue=landed)),
    ]
    return paths, {"pipeline": pipeline, "paused": paused, "remote_token": remote}
