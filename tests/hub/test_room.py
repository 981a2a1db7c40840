"""Stories of the room, on the real services."""

import asyncio

import httpx

import domo_door.main
from domo_cli.stack.ports import free_port
from domo_contracts import limits
from domo_runtime.metrics import scrape
from tests.hub.members import refusal


async def test_everyone_but_the_sender_hears_and_presence_shows_the_database(room):
    operator = room.operator
    assert await room.post("Before anyone came") == 1
    ada = await room.join("ada")
    assert ada.welcome == {"type": "welcome", "name": "ada", "acked": 1, "head": 1, "paused": False}
    await room.add("bob")
    listed = await operator.items("/room/members", limit=1)
    assert [(one["name"], one["online"], one["behind"]) for one in listed] == [("ada", True, 0), ("bob", False, 0)]
    assert (await operator.refused("POST", "/room/members/bob/history", after=2))["code"] == "invalid_input"
    assert (await operator.post("/room/members/bob/history"))["behind"] == 1
    bob = await room.join("bob")
    assert await bob.texts(1) == ["Before anyone came"]
    assert (await operator.refused("POST", "/room/members/bob/history"))["code"] == "wrong_state"

    assert await ada.send("\ufeffCafés\r\nin 東京 ", "one") == {"type": "sent", "client_id": "one", "seq": 2}
    assert (await ada.send("Another text", "one"))["seq"] == 2
    assert (await bob.send("The same id, of another sender", "one"))["seq"] == 3
    assert [await room.post("And of the operator", "one") for _ in range(2)] == [4, 4]
    heard = await bob.next("message")
    assert heard == {"type": "message", **await operator.get("/room/messages/2")}
    assert (heard["sender"], heard["text"]) == ({"name": "ada", "kind": "agent"}, "Cafés\nin 東京")
    assert (await bob.next("message"))["sender"] == {"name": "operator", "kind": "operator"}
    assert [(await ada.next("message"))["seq"] for _ in range(2)] == [3, 4]

    for _ in range(2):
        assert (await ada.send(" **[silent]** ", "quiet"))["seq"] is None
    for _ in range(2):
        await ada.put("status", state="silent", seq=4)
    assert (await operator.refused("POST", "/room/messages", client_id="x", text="[SILENT]"))["status"] == 422
    await ada.put("ack", seq=4)
    await ada.put("ack", seq=3)
    await bob.put("status", state="thinking")
    assert (await room.shows("ada", acked=4, behind=0, status="silent", messages=1, silences=2))["delivery_ms"] >= 0
    await room.shows("bob", online=True, behind=3, status="thinking", delivery_ms=None)
    await ada.put("status", state="failed", detail="Out of credit\0\ud83d" + "!" * 5000)
    assert (await room.shows("ada", status="failed"))["detail"].startswith("Out of credit")
    await bob.socket.close()
    assert (await room.shows("bob", online=False, status="idle"))["seen_at"]
    await room.world.restart("hub")
    await room.shows("ada", online=True, silences=2, status="failed")
    metrics = (await scrape()).decode()
    assert 'domo_room_member_behind_messages{agent="bob"} 3.0' in metrics
    assert 'domo_room_messages{service="hub"} 4.0' in metrics

    async def found(**query):
        return [message["seq"] for message in await operator.items("/room/messages", **query)]

    assert await found(limit=1) == [1, 2, 3, 4]
    assert await found(limit=3, newest_first=True) == [4, 3, 2, 1]
    assert [await found(q=words) for words in ("CAFE", "東京", "bob sender", "' & !")] == [[2], [2], [3], []]


async def test_the_turn_limit_holds_exactly_when_agents_send_at_once(room, monkeypatch):
    operator = room.operator
    members = [await room.join(f"agent-{number}") for number in range(6)]

    async def three(member):
        return [await member.send("Me too") for _ in range(3)]

    replies = [reply for sent in await asyncio.gather(*map(three, members)) for reply in sent]
    assert sorted(reply["seq"] for reply in replies if reply["type"] == "sent") == list(range(1, 11))
    assert [reply["code"] for reply in replies if reply["type"] == "error"] == ["turn_limit"] * 8
    state = {"head": 10, "turns": 10, "turn_limit": 10, "paused": True, "held": 8, "notices": False}
    assert await operator.get("/room") == state
    for member in members:
        assert (await member.next("state"))["paused"] is True
    await room.inbox_is("room_paused")
    await operator.delete("/room/held")

    ada, bob = await room.join("ada"), await room.join("bob")
    assert ada.welcome["paused"] is True
    for client_id in ("keep", "keep", "lose", "later"):
        reply = await ada.send(f"Text to {client_id}", client_id)
        assert (reply["code"], reply["client_id"]) == ("turn_limit", client_id)
    keep, lose, later = (f"/room/held/{held['id']}" for held in await operator.items("/room/held"))
    assert await operator.post(f"{keep}/release") == {"seq": 11}
    assert await ada.next("sent") == {"type": "sent", "client_id": "keep", "seq": 11}
    await operator.post(f"{lose}/drop")
    assert (await ada.next("error"))["code"] == (await ada.send("Again", "lose"))["code"] == "dropped"
    for gone in (keep, lose):
        assert (await operator.refused("POST", f"{gone}/release"))["code"] == "not_found"
    assert (await operator.get("/room"))["paused"] is True

    await room.post("Go on")
    assert await bob.texts(2) == ["Text to keep", "Go on"]
    assert (await bob.next("state"))["paused"] is False
    await room.inbox_is()
    assert (await ada.send("Again", "later"))["code"] == "turn_limit"
    await ada.socket.close()
    await operator.post(f"{later}/release")
    ada = await room.join("ada")
    assert [(await ada.next("sent"))["seq"] for _ in range(2)] == [11, 13]

    assert (await ada.send("One turn"))["seq"] == 14
    assert (await operator.patch("/room", turn_limit=1))["paused"] is True
    monkeypatch.setattr(limits, "HELD_PER_MEMBER", 2)
    for _ in range(2):
        assert (await ada.send("More"))["code"] == "turn_limit"
    assert (await ada.send("More"))["code"] == "limit_reached"
    assert (await operator.post("/room/resume"))["paused"] is False
    assert (await ada.send("Resumed"))["seq"] == 15

    # Five times it paused or went on, and once it was set. Talk makes no events, and so wakes no other page.
    assert await room.world.sql("SELECT count(*) FROM hub.events") == [(6,)]


async def test_a_connection_is_replaced_or_revoked_at_whichever_door(room):
    world, operator, port = room.world, room.operator, free_port()
    other_door = f"http://127.0.0.1:{port}"
    async with domo_door.main.running(world.wiring.door().model_copy(update={"door_port": port})):
        first, bob = await room.join("ada"), await room.join("bob", other_door)
        await first.send("Across the doors")
        assert await bob.texts(1) == ["Across the doors"]
        # Its ACK waits behind sends when it is back, at a door that knows nothing of them.
        for _ in range(5):
            await bob.put("send", client_id="quiet", text="[SILENT]")
        await bob.put("ack", seq=1)
        await bob.socket.close()
        assert (await room.join("bob")).welcome["acked"] == 1
        bob = await room.join("bob", other_door)

        second = await room.join("ada", other_door)
        assert await first.close_code() == 4001
        assert first.passed[-1]["code"] == "replaced"
        third = await room.join("ada", other_door)
        assert await second.close_code() == 4001
        await room.shows("ada", online=True)

        await operator.delete("/agents/ada/token")
        assert await third.close_code() == 4003
        assert await refusal(other_door, room.tokens["ada"]) == 401
        await room.shows("ada", online=False)
        await room.post("While it was shut out")
    assert await bob.close_code() == 1012
    await room.shows("bob", online=False)

    room.tokens["ada"] = (await operator.post("/agents/ada/token"))["token"]
    ada = await room.join("ada")
    assert await ada.texts(1) == ["While it was shut out"]
    room.tokens["ada"] = (await operator.post("/agents/ada/token"))["token"]
    assert await ada.close_code() == 4003

    ada = await room.join("ada")
    await ada.send("The old ada", "same")
    await ada.put("request", client_id="r", kind="help", text="Stuck")
    await room.inbox_is("room_request")
    await operator.delete("/agents/ada")
    assert await ada.close_code() == 4003
    await room.inbox_is()
    await room.add("ada")
    ada = await room.join("ada")
    assert (ada.welcome["acked"], (await ada.send("A new ada", "same"))["seq"]) == (3, 4)

    assert [await refusal(world.door_url, token) for token in (None, "nonsense")] == [401, 401]
    assert await refusal(world.door_url, operator.http.headers["Authorization"].split()[1]) == 401
    assert await refusal(f"{world.door_url}/api/v1/room", room.tokens["ada"]) == 403
    here = {"host": "127.0.0.1", "port": world.wiring.options.door_port}
    assert await refusal("http://rebound.example", room.tokens["ada"], **here) == 421
    async with httpx.AsyncClient(base_url=f"{world.door_url}/api/v1/room", trust_env=False, verify=False) as door:
        assert [(await door.get(path)).status_code for path in ("ws", "messages")] == [426, 403]


async def test_a_request_is_for_the_operator_alone_and_outlasts_connections(room, monkeypatch):
    operator = room.operator
    ada, bob = await room.join("ada"), await room.join("bob")
    for client_id, kind in (("rm", "approval"), ("rm", "approval"), ("which", "help"), ("late", "approval")):
        await ada.put("request", client_id=client_id, kind=kind, text=f"About {client_id}")
        assert (await ada.next("requested"))["client_id"] == client_id
    await room.inbox_is(*["room_request"] * 3)
    item = (await operator.items("/inbox"))[0]
    assert (item["title"], item["agent"]) == ("The agent 'ada' asks for approval", "ada")
    rm, which, late = (f"/room/requests/{request['id']}/answer" for request in await operator.items("/room/requests"))

    await bob.put("settle", client_id="rm")
    assert await bob.next("settled") == {"type": "settled", "client_id": "rm"}
    await bob.send("ok")
    assert "approve, deny" in (await operator.refused("POST", rm, text="ok"))["detail"]
    await operator.post(rm, text=" Deny ")
    assert await ada.next("answer") == {"type": "answer", "client_id": "rm", "text": "deny"}
    assert (await operator.refused("POST", rm, text="approve"))["code"] == "wrong_state"
    await ada.put("settle", client_id="late")
    await room.inbox_is("room_request")
    assert (await operator.refused("POST", late, text="approve"))["code"] == "wrong_state"

    await ada.socket.close()
    await operator.post(which, text="The second")
    ada = await room.join("ada")
    assert [(await ada.next("answer"))["text"] for _ in range(2)] == ["deny", "The second"]
    await ada.put("settle", client_id="rm")
    await ada.put("request", client_id="rm", kind="approval", text="Once more")
    await ada.next("requested")
    ada = await room.join("ada")
    assert (await ada.next("answer"))["client_id"] == "which"
    await room.inbox_is()

    await room.post("The end")
    assert (await bob.texts(1), bob.passed) == (["The end"], [])

    async def ask(client_id):
        await ada.put("request", client_id=client_id, kind="help", text="Help")
        return (await ada.next("requested", "error")).get("detail", "")

    # It has an answer that it has not settled, and has withdrawn one request.
    monkeypatch.setattr(limits, "REQUESTS_PER_MEMBER", 2)
    monkeypatch.setattr(limits, "UNANSWERED_REQUESTS_PER_HOUR", 2)
    assert await ask("fits") == ""
    assert "2 requests that are not settled" in await ask("more")
    await ada.put("settle", client_id="fits")
    assert "2 requests that got no answer" in await ask("more")
    await room.world.sql("UPDATE hub.requests SET at = at - interval '1 hour'")
    assert await ask("more") == ""
