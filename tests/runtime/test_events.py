"""The outbox and the durable consumer, between a source and a consumer with real tables and real permissions."""

import asyncio
import shutil
from contextlib import asynccontextmanager, suppress

import pytest

from domo_cli.stack.home import Home
from domo_cli.stack.nats import nats
from domo_cli.stack.ports import free_port
from domo_contracts.calls import ENGINE, VAULT
from domo_contracts.events import event_subject
from domo_contracts.vault import TokenIssued
from domo_runtime.consumer import Consumer
from domo_runtime.logs import request_context
from domo_runtime.outbox import read_events, stream_name
from domo_runtime.stateful import stateful
from tests.support.servers import bus_as
from tests.support.waiting import eventually


@asynccontextmanager
async def source(settings):
    async with stateful(VAULT, settings) as parts:
        await parts.serve(None)
        yield parts


@asynccontextmanager
async def consumer(settings):
    async def copy(tx, event):
        tx.copy(event)

    async with stateful(ENGINE, settings) as parts:
        parts.tasks.start(Consumer(parts.bus, parts.database, VAULT, copy).run())
        yield parts


async def emit(parts, *numbers):
    async with parts.database.begin() as tx:
        for number in numbers:
            tx.emit(TokenIssued(token_id=number))


async def stored(parts):
    async with parts.database.begin() as tx:
        return await read_events(tx, after=0, limit=1000)


async def until_stored(parts, numbers):
    async def arrived():
        assert [event.data["token_id"] for event in await stored(parts)] == numbers
        return True

    await eventually(arrived)


async def test_events_arrive_once_in_commit_order_through_jetstream(wiring):
    async with source(wiring.vault()) as vault, consumer(wiring.engine()) as engine:

        async def consumer_info():
            with suppress(Exception):
                return await engine.bus.client.jetstream().consumer_info(stream_name(VAULT), ENGINE)

        await eventually(consumer_info)
        with request_context("abc"):
            await asyncio.gather(*(emit(vault, number, -number) for number in range(1, 11)))
        written = await stored(vault)
        assert [event.seq for event in written] == list(range(1, 21))
        await until_stored(engine, [event.data["token_id"] for event in written])
        assert {event.request_id for event in await stored(engine)} == {"abc"}

        async def all_acknowledged():
            return (await consumer_info()).ack_floor.stream_seq == 20

        await eventually(all_acknowledged)


async def test_a_change_that_is_rolled_back_leaves_no_event_and_no_gap(wiring):
    async with source(wiring.vault()) as vault:

        async def fail_at_the_last_moment():
            async with vault.database.begin() as tx:
                tx.emit(TokenIssued(token_id=1))
                await tx.write_events()
                raise ZeroDivisionError

        with pytest.raises(ZeroDivisionError):
            await fail_at_the_last_moment()
        await emit(vault, 2)
        assert [(event.seq, event.data["token_id"]) for event in await stored(vault)] == [(1, 2)]


async def test_a_transaction_that_began_first_and_commits_last_is_not_skipped(wiring):
    async with source(wiring.vault()) as vault, consumer(wiring.engine()) as engine:
        async with vault.database.begin() as slow:
            await slow.cursor("anything")
            slow.emit(TokenIssued(token_id=1))
            await emit(vault, 2)
            await until_stored(engine, [2])
        await until_stored(engine, [2, 1])


async def test_a_stream_is_on_disk_only_where_the_server_can_sync_and_one_of_the_other_kind_is_replaced(wiring):
    """`SERVERS=containers` has the newer server. The older can hang for good after a write to a full disk."""
    name = stream_name(VAULT)
    async with bus_as(wiring, VAULT) as bus:
        version, jetstream = bus.client.connected_server_version, bus.client.jetstream()
        other, wanted = ("memory", "file") if (version.major, version.minor) >= (2, 10) else ("file", "memory")
        await jetstream.add_stream(name=name, subjects=[event_subject(VAULT)], storage=other)

        async with source(wiring.vault()) as vault:
            await emit(vault, 1)

            async def relayed():
                async with vault.database.begin() as tx:
                    return await tx.cursor("relayed")

            await eventually(relayed)
        info = await jetstream.stream_info(name)
    assert (info.config.storage, info.state.messages) == (wanted, 1)


async def test_losing_jetstreams_store_costs_only_a_delay(wiring, tmp_path):
    home = Home(tmp_path)
    shutil.copy(wiring.home.path / "passwords.json", home.path)
    port = free_port()
    elsewhere = {"nats_url": f"nats://127.0.0.1:{port}"}
    server = nats(home, port)
    await server.__aenter__()
    async with (
        source(wiring.vault().model_copy(update=elsewhere)) as vault,
        consumer(wiring.engine().model_copy(update=elsewhere)) as engine,
    ):
        await emit(vault, 1)
        await until_stored(engine, [1])
        await server.__aexit__(None, None, None)
        shutil.rmtree(home.path / "nats")
        await emit(vault, 2)
        async with nats(home, port):
            await until_stored(engine, [1, 2])
            await emit(vault, 3)
            await until_stored(engine, [1, 2, 3])
