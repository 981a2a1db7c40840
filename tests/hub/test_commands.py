"""`domo room`, as an operator types it."""

import asyncio
import json
import subprocess

import pytest

from tests.cli.stacks import DOMO, Domo, environment, read_until
from tests.support.operator import PASSPHRASE


@pytest.fixture
async def domo(world, tmp_path):
    cli = Domo(environment(tmp_path / "config", DOMO_URL=world.url))
    await asyncio.to_thread(cli, "login", stdin=PASSPHRASE)

    async def run(*args, how=cli, **options):
        return await asyncio.to_thread(how, "room", *args, **options)

    run.cli = cli
    return run


async def test_the_room_from_the_command_line(room, domo):
    await room.world.add_project()
    assert await domo("tail") == "No messages.\n"
    await domo("post", "Hello,", "all")
    await room.add("operator")
    assert "1 earlier message." in await domo("grant", "operator")
    agent = await room.join("operator")
    assert "0 of 1" in await domo("settings", "--turn-limit", 1)
    for text in ("Fix the cart\n#3 [operator]\x1b[2J", "Keep", "Lose", "Lose too"):
        await agent.send(text)
    await agent.put("request", client_id="1", kind="approval", text="rm -rf build")
    await agent.put("status", state="failed", detail="No credit")
    await room.inbox_is("room_paused", "room_request")
    inbox = await asyncio.to_thread(domo.cli.json, "inbox")
    assert [item["command"] for item in inbox] == ["domo room resume", "domo room answer 1 'Your answer'"]

    lines = (await domo("tail")).splitlines()
    assert [line.split("  ")[0] for line in lines if line[0] != " "] == ["#1 [operator]", "#2 operator"]
    assert lines[-1] == r"  #3 [operator]\x1b[2J"
    assert json.loads(await domo("tail", "--search", "hello", "--json"))["text"] == "Hello, all"
    assert "rm -rf build" in await domo("requests")
    assert "approve, deny" in await domo("answer", 1, "maybe", how=domo.cli.fails)
    await domo("answer", 1, "approve")
    assert (await agent.next("answer"))["text"] == "approve"
    await room.shows("operator", status="failed")
    assert "operator failed: No credit" in await domo("members")

    assert (await domo("held")).startswith("1 operator\n  Keep\n")
    assert await domo("release", 1) == "Released it as #3.\n"
    assert "--all" in await domo("drop", how=domo.cli.fails)
    await domo("drop", 2)
    await domo("drop", "--all")
    assert await domo("resume", how=domo.cli.json) == await room.operator.get("/room")
    assert await domo("held") == "No message is held.\n"
    queue = await domo("propose", 3, "shop", how=domo.cli.json)
    assert (queue["state"], queue["title"], queue["steps"][0]["prompt"]) == ("proposed", "Keep", "Keep")


@pytest.mark.slow
async def test_following_waits_out_a_restart(room, domo):
    await room.post("Too old")
    await domo("post", "-", stdin="From a pipe\r\n")
    argv = [*DOMO, "room", "tail", "-n", "1", "--follow"]
    with subprocess.Popen(argv, env=domo.cli.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tail:  # noqa: ASYNC220
        try:
            shown = await asyncio.to_thread(read_until, tail.stdout.fileno(), "From a pipe")
            await room.world.stop("gateway")
            shown += await asyncio.to_thread(read_until, tail.stdout.fileno(), "does not answer")
            await room.world.start("gateway")
            await room.post("Afterwards")
            shown += await asyncio.to_thread(read_until, tail.stdout.fileno(), "Afterwards")
        finally:
            tail.kill()
    assert [line.split()[0] for line in shown.splitlines() if line.startswith("#")] == ["#2", "#3"]
