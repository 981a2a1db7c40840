"""The socket behind the documented proxy, with clients that are wrong, too fast or too slow."""

import json
import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from domo_contracts import limits
from domo_contracts.calls import DOOR
from domo_contracts.errors import RateLimited
from domo_contracts.room import is_silence
from domo_contracts.room_socket import READ_STREAM, StreamQuery
from domo_door.room.allowance import Allowance, Flooding
from tests.support.nginx import behind_nginx
from tests.support.servers import bus_as

SEND = {"type": "send", "client_id": "bad"}
WRONG = [
    ("not json", "invalid_input", None),
    ("", "invalid_input", None),
    (b"\xff\x00", "invalid_input", None),
    ("[]", "invalid_input", None),
    ("[" * 100_000, "invalid_input", None),
    ({"type": ["send"]}, "invalid_input", None),
    ({"type": "send", "text": "No id"}, "invalid_input", None),
    ({**SEND, "text": "Half a pair: \ud800"}, "invalid_input", "bad"),
    ({**SEND, "client_id": "\ud800", "text": "Hello"}, "invalid_input", None),
    ({"type": "status", "state": "\ud800", "seq": "\ud800"}, "invalid_input", None),
    ('{"type": "ack", "seq": NaN}', "invalid_input", None),
    ({**SEND, "text": " \r\n"}, "invalid_input", "bad"),
    ({**SEND, "text": "a\0b"}, "invalid_input", "bad"),
    ({**SEND, "text": 7}, "invalid_input", "bad"),
    ({**SEND, "client_id": "a\0b", "text": "Hello"}, "invalid_input", None),
    ({**SEND, "client_id": "x" * (limits.CLIENT_ID_CHARS + 1), "text": "Hello"}, "invalid_input", None),
    ({**SEND, "text": "x" * (limits.TEXT_CHARS + 1)}, "too_large", "bad"),
    ({**SEND, "text": "x" * limits.FRAME_BYTES}, "too_large", None),
    ({"type": "ack", "seq": "1"}, "invalid_input", None),
    ({"type": "ack", "seq": True}, "invalid_input", None),
    ({"type": "ack", "seq": -1}, "invalid_input", None),
    ({"type": "ack", "seq": 2}, "ack_beyond_head", None),
    ({"type": "ack", "seq": 10**30}, "ack_beyond_head", None),
    ({"type": "status", "state": "asleep"}, "invalid_input", None),
    ({"type": "request", "client_id": "bad", "kind": "help", "text": "?", "choices": [""]}, "invalid_input", "bad"),
]


async def test_behind_the_documented_proxy_bad_frames_get_a_coded_error_and_harm_no_one(room, tmp_path):
    async with behind_nginx("deploy.md", room.world.door_url, "localhost", tmp_path / "nginx") as url:
        through = {"ssl": ssl.create_default_context(cafile=tmp_path / "nginx/fullchain.pem"), "host": "127.0.0.1"}
        bad, good = await room.join("bad", url, **through), await room.join("good", url, **through)
        await room.post("Hello")
        await bad.put("of-a-later-version", text="Ignored")
        for frame, code, client_id in WRONG:
            await bad.socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)
            error = await bad.next("error")
            assert (error["code"], error.get("client_id")) == (code, client_id), error
        longest = "🎩" * limits.TEXT_CHARS
        assert (await bad.send(longest))["seq"] == 2
        assert await good.texts(2) == ["Hello", longest]

        bad = await room.join("bad", url, max_queue=None, **through)
        assert bad.welcome["acked"] == 0
        with suppress(ConnectionClosed):
            for _ in range(50 * limits.FRAME_BURST):
                await bad.put("ack", seq=0)
        assert (await good.send("Still here"))["seq"] == 3
        error = await bad.next("error")
        assert (error["code"], error["retry_after"]) == ("rate_limited", 1)
        assert await bad.close_code() == 1008

        bad = await room.join("bad")
        with suppress(ConnectionClosed):
            await bad.socket.send("x" * (16 * 2**20 + 1))
        await bad.socket.wait_closed()
        await room.post("The end")
        assert await good.texts(1) == ["The end"]
        await room.close()


async def test_frames_that_the_room_never_sees_are_limited_too_and_connecting_again_refills_nothing(room):
    good = await room.join("good")
    text = json.dumps({**SEND, "text": "x" * limits.TEXT_CHARS}).encode().ljust(limits.FRAME_BYTES)
    await good.socket.send((text[start : start + 4096] for start in range(0, len(text), 4096)), text=True)
    assert (await good.next("sent", "error"))["seq"] == 1

    def wire(opcode, fin=True):
        return Frame(opcode, b"", fin).serialize(mask=True)

    sliver = wire(Opcode.CONT, fin=False)
    for first, flood in ((b"", wire(Opcode.PING)), (b"", wire(Opcode.PONG)), (wire(Opcode.TEXT, fin=False), sliver)):
        bad = await room.join("bad")
        bad.socket.transport.write(first + flood * 10 * limits.FRAME_BURST)
        assert await bad.close_code() == 1008
    assert (await good.send("Still here"))["seq"] == 2

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "FRAMES_PER_SECOND", 0.001)
        eager = await room.join("eager")
        for _ in range(limits.FRAME_BURST - 1):
            await eager.put("of-a-later-version")
        assert (await eager.send("The last"))["seq"] == 3
        assert (await (await room.join("eager")).send("One more"))["code"] == "rate_limited"


async def test_a_reader_that_is_stuck_delays_no_one_and_catches_up_without_a_seam(room):
    """It misses more than the sockets' buffers and the door's tail can hold."""
    count, text = 20, "\x01" * limits.TEXT_CHARS
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    narrow.connect(("127.0.0.1", urlsplit(room.world.door_url).port))
    stuck, quick = await room.join("stuck", sock=narrow), await room.join("quick")
    stuck.socket.transport.pause_reading()
    for seq in range(1, count + 1):
        await room.post(text)
        assert (await quick.next("message"))["seq"] == seq
    await room.shows("stuck", online=True, behind=count)
    async with bus_as(room.world.wiring, DOOR) as bus:
        assert len((await bus.call(READ_STREAM, StreamQuery(after=0))).model_dump_json()) < 2**20

    stuck.socket.transport.resume_reading()
    for seq in range(1, count + 11):
        if seq % 3 == 0:
            await room.post("Meanwhile")
        assert (await stuck.next("message"))["seq"] == seq


async def store_unsignalled(room, first, last):
    """As a hub leaves messages that dies right after their commit."""
    await room.world.sql(
        "INSERT INTO hub.messages (seq, kind, name, was_held, text, words) "
        f"SELECT n, 'system', 'system', false, n::text, '' FROM generate_series({first}, {last}) n;"
        f"UPDATE hub.room SET head = {last}"
    )


async def test_acks_of_a_long_replay_are_no_flood_and_a_lost_signal_loses_nothing(room):
    count = 1200
    await (await room.join("ada")).socket.close()
    await store_unsignalled(room, 1, count)
    ada = await room.join("ada")
    for seq in range(1, count + 1):
        assert (await ada.next("message", "error"))["seq"] == seq
        await ada.put("ack", seq=seq)
    await ada.socket.close()
    ada = await room.join("ada")
    assert ada.welcome["acked"] == count
    assert (await ada.send("Caught up"))["seq"] == count + 1

    await room.post("Signalled")
    assert await ada.texts(1) == ["Signalled"]
    await store_unsignalled(room, count + 3, count + 3)
    await room.post("After the gap")
    assert await ada.texts(2) == [str(count + 3), "After the gap"]


def test_the_allowance_lets_a_steady_sender_be_and_a_pause_refills_it():
    allowance = Allowance(0)
    for tick in range(10_000):
        allowance.spend(100, tick / limits.FRAMES_PER_SECOND)
    for _ in range(limits.FRAME_BURST):
        allowance.spend(100, 1000)
    with pytest.raises(RateLimited) as refused:
        allowance.spend(100, 1000)
    now = 1000 + refused.value.members["retry_after"]
    allowance.spend(limits.FRAME_BYTES, now)
    for _ in range(2):
        with pytest.raises(RateLimited):
            allowance.spend(limits.FRAME_BYTES, now)
    with pytest.raises(Flooding):
        allowance.spend(limits.FRAME_BYTES, now)


def test_only_the_bare_marker_is_silence():
    assert all(map(is_silence, ["[SILENT]", "[silent]", "`[SILENT]`", "**[ Silent ]**", "[SILENT]."]))
    assert not any(map(is_silence, ["Silent.", "[SILENT] but for this", "I stay [SILENT]", "[SILENT][SILENT]"]))
