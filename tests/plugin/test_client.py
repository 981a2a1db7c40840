"""The plugin's protocol client and its turns, with the real hub and no Hermes."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from domo_contracts import limits
from domo_contracts.errors import RateLimited
from domo_door.room.connection import Connection
from plugins.hermes import turns
from plugins.hermes.room import client
from plugins.hermes.room.client import ShutOut, socket_url
from plugins.hermes.turns import TurnFailed, Turns
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("door", "url"),
    [
        ("http://127.0.0.1:7807", "ws://127.0.0.1:7807/api/v1/room/ws"),
        (" HTTPS://door.example.org/\r\n", "wss://door.example.org/api/v1/room/ws"),
        ("https://example.org/door/", "wss://example.org/door/api/v1/room/ws"),
        ("wss://[::1]:8443/api/v1/room/ws", "wss://[::1]:8443/api/v1/room/ws"),
    ],
)
def test_the_address_may_be_given_as_people_copy_it(door, url):
    assert socket_url(door) == url


@pytest.mark.parametrize("door", ["", "door.example.org", "localhost:7807", "ftp://a", "http://", "http://a:port"])
def test_what_is_no_address_is_refused_by_the_name_of_its_variable(door):
    with pytest.raises(ShutOut, match="DOMO_DOOR"):
        socket_url(door)


@pytest.mark.parametrize("token", ["", " ", "two\nlines", "domo_…"])
def test_what_is_no_token_is_refused_by_the_name_of_its_variable(token):
    with pytest.raises(ShutOut, match="DOMO_TOKEN"):
        client.Client("http://127.0.0.1:7807", token, store=None)


async def test_nothing_is_lost_or_repeated_across_deaths_outages_and_replays(room, members, caplog, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_PAUSE", client.FIRST_PAUSE)
    ada, bob = await members("ada"), await members("bob")
    await room.post("One")
    await room.shows("ada", acked=1)
    await ada.reload()
    assert ada.inbox == [("operator", "One")]

    # The hub gets the reply, and the process dies before it learns so.
    ada.client.finish(list(ada.store.unfinished()), "Two")
    ada.store.remove_reply = lambda _: ada.task.cancel()
    await ada.join()
    await eventually(ada.task.done)
    await ada.reload()
    assert ada.store.next_reply()[1] == "Two"
    await room.post("Three")
    await room.forget_acks("ada")
    await ada.join()
    await room.shows("ada", acked=3)

    await room.world.stop("hub")
    ada.say(f"Four\0 \ud83d {ada.token}")
    ada.say("x" * client.MAX_TEXT + "Five")
    await eventually(lambda: "No connection to the room" in caplog.text)
    await room.world.start("hub")
    await eventually(lambda: len(bob.inbox) == 6)

    assert ada.inbox == [("operator", "Three")]
    assert bob.inbox == await room.chat()
    assert [text for _, text in bob.inbox] == ["One", "Two", "Three", "Four ? [token]", "x" * client.MAX_TEXT, "Five"]

    await room.operator.patch("/room", turn_limit=1)
    await room.post("Six")
    monkeypatch.setattr(limits, "HELD_PER_MEMBER", 2)
    monkeypatch.setattr(client, "LONGEST_PAUSE", 3600)
    for text in ("Seven", "Held", "Held too", "One too many"):
        ada.say(text)
    await eventually(lambda: "has to wait" in caplog.text)
    held = await room.operator.items("/room/held")
    await room.operator.post(f"/room/held/{held[1]['id']}/release")
    await room.until_said("ada", "Held too")
    await room.operator.post("/room/resume")
    await room.until_said("ada", "One too many")
    assert [text for _, text in await room.chat(after=7)] == ["Seven", "Held too", "One too many"]


@pytest.fixture
def busy_door(monkeypatch):
    """It finds the first try of each frame that has a `client_id` too fast."""
    tried, act_on = set(), Connection._act_on

    async def refuse_once(connection, frame):
        if hasattr(frame, "client_id") and repr(frame) not in tried:
            tried.add(repr(frame))
            raise RateLimited("Too fast.", retry_after=0.01)
        await act_on(connection, frame)

    monkeypatch.setattr(Connection, "_act_on", refuse_once)


@pytest.mark.usefixtures("busy_door")
async def test_requests_reach_the_operator_and_go_with_their_asker_and_a_member_knows_when_to_stop(room, members):
    ada, answers = await members("ada"), []
    ada.client.ask("help", "Which colour?", ["dark\nred", " ", "blue" * 100], answers.append)
    withdrawn = ada.client.ask("approval", "May I?", [], answers.append)
    ada.client.ask("help", "Anyone there?", [], answers.append)
    ada.client.ask("help", "", [], answers.append)
    requests = {request["text"]: request for request in await room.listed("/room/requests", 3)}
    assert requests["Which colour?"]["choices"] == ["dark red", "blue" * 50]
    await eventually(lambda: answers == [None])
    ada.client.withdraw(withdrawn)
    await room.answer(requests["Which colour?"], "green")
    await eventually(lambda: answers == [None, "green"])
    await room.listed("/room/requests", 1)
    await ada.reload()
    await ada.join()
    await room.listed("/room/requests", 0)
    assert await room.chat() == []

    twin = await members("twin", ada.token)
    with pytest.raises(ShutOut, match="Another program"):
        await ada.task
    await room.operator.delete("/agents/ada")
    with pytest.raises(ShutOut, match="revoked"):
        await twin.task
    with pytest.raises(ShutOut, match="does not know the room's token"):
        await twin.client.run()


class PlayedAgent:
    """Keeps a history as Hermes does, and waits for the test to end each turn."""

    def __init__(self):
        self.history, self._prompts, self._ends = "", asyncio.Queue(), asyncio.Queue()

    async def __call__(self, prompt, accepted):
        self.history += prompt
        accepted(self.history)
        self._prompts.put_nowait(prompt)
        if isinstance(end := await self._ends.get(), Exception):
            raise end
        return end

    async def prompt(self):
        """Whether it points at earlier messages, and the text of its own."""
        lines = (await asyncio.wait_for(self._prompts.get(), 60)).splitlines()
        return "did not finish" in lines[0], [line[2:] for line in lines if line.startswith("> ")]

    def end(self, end):
        self._ends.put_nowait(end)

    @asynccontextmanager
    async def fed_by(self, member):
        task = asyncio.create_task(Turns(member.store, member.client, self).run())
        try:
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


@pytest.mark.usefixtures("busy_door")
async def test_turns_go_on_after_a_failure_a_death_and_a_lost_history(room, members, monkeypatch):
    monkeypatch.setattr(turns, "RETRY_SECONDS", (0,))
    monkeypatch.setattr(turns, "QUIET_SECONDS", 0.01)
    ada, agent = await members("ada"), PlayedAgent()
    async with agent.fed_by(ada):
        await room.post("One")
        assert await agent.prompt() == (False, ["One"])
        for text in ("Two", "Three"):
            await room.post(text)
        await room.shows("ada", status="thinking", acked=3)
        agent.end("`[SILENT]`")
        assert await agent.prompt() == (False, ["Two", "Three"])
        agent.end(TurnFailed("The model is away."))
        assert await agent.prompt() == (True, [])
        agent.end(TurnFailed("It is still away."))
        await room.shows("ada", status="failed", detail="It is still away.", silences=1)
        await room.post("Four")
        assert await agent.prompt() == (True, ["Four"])

    await ada.reload()
    await ada.join()
    agent.history = ""
    async with agent.fed_by(ada):
        assert await agent.prompt() == (True, [])
        agent.end("Which messages?")
        assert await agent.prompt() == (False, ["Two", "Three", "Four"])
        agent.end("Five")
        await room.until_said("ada", "Five")

    assert [text for _, text in await room.chat()] == ["One", "Two", "Three", "Four", "Five"]
    assert ada.inbox == []
