"""Calls: errors, request ids, keys, patience and permissions."""

import asyncio

import nats
import pytest
from sqlalchemy import select

from domo_contracts.calls import DOOR, ENGINE, GATEWAY, SANDBOX, TRAIN, Service
from domo_contracts.catalog import CALLS
from domo_contracts.errors import InternalError, KeyReused, StaleDocument, Unavailable
from domo_contracts.health import HEALTH
from domo_contracts.orders import HANDED_OVER, HandedOver, Lease
from domo_contracts.repositories import REFRESH_BASE
from domo_contracts.settings import CHANGE_SETTINGS, GET_SETTINGS, Settings, SettingsChange, SettingsChanged
from domo_contracts.values import Nothing, WithToken
from domo_runtime.logs import current_request_id, request_context
from domo_runtime.routes import Routes
from domo_runtime.stateful import stateful
from domo_runtime.tables import events
from tests.support.servers import bus_as

SETTINGS = Settings(running={})


@pytest.fixture
async def owner(wiring):
    """Serves one handler as the engine."""
    async with stateful(ENGINE, wiring.engine()) as parts:

        async def serve(call, handler):
            routes = Routes()
            routes.handle(call)(handler)
            await parts.serve(None, routes)
            return parts

        yield serve


@pytest.fixture
async def gateway(wiring):
    async with bus_as(wiring, GATEWAY) as bus:
        yield bus


async def test_an_error_arrives_as_its_own_type_with_the_callers_name_and_request_id(owner, gateway):
    async def refuse(ctx, _):
        raise StaleDocument("Stale.", caller=ctx.caller, request=current_request_id())

    await owner(GET_SETTINGS, refuse)
    with request_context("abc"), pytest.raises(StaleDocument) as raised:
        await gateway.call(GET_SETTINGS, Nothing())
    assert (raised.value.detail, raised.value.members) == ("Stale.", {"caller": "gateway", "request": "abc"})


async def test_a_bug_shows_the_request_id_and_nothing_of_itself(owner, gateway):
    async def fail(*_):
        raise ValueError("inner workings")

    await owner(GET_SETTINGS, fail)
    with request_context("abc"), pytest.raises(InternalError, match=r"^The engine failed. Its log has request abc.$"):
        await gateway.call(GET_SETTINGS, Nothing())


async def test_twins_of_a_command_take_effect_once(owner, gateway):
    both_began = asyncio.Barrier(2)

    async def change(ctx, _):
        await both_began.wait()
        ctx.tx.emit(SettingsChanged(stopped=True, fields=[]))
        return SETTINGS

    parts = await owner(CHANGE_SETTINGS, change)
    twins = [gateway.call(CHANGE_SETTINGS, SettingsChange(stopped=True), key="k") for _ in range(2)]
    assert await asyncio.gather(*twins) == [SETTINGS, SETTINGS]
    assert await gateway.call(CHANGE_SETTINGS, SettingsChange(stopped=True), key="k") == SETTINGS
    async with parts.database.begin() as tx:
        assert (await tx.scalars(select(events.c.type))).all() == ["settings.changed"]
    with pytest.raises(KeyReused):
        await gateway.call(CHANGE_SETTINGS, SettingsChange(stopped=False), key="k")


async def test_a_command_whose_reply_is_lost_is_not_handled_again(owner, gateway, monkeypatch):
    keys, request = [], gateway.client.request

    async def change(ctx, _):
        keys.append(ctx.key)
        return SETTINGS

    async def lose_the_first_reply(*args, **options):
        monkeypatch.setattr(gateway.client, "request", request)
        await request(*args, **options)
        raise TimeoutError

    await owner(CHANGE_SETTINGS, change)
    monkeypatch.setattr(gateway.client, "request", lose_the_first_reply)
    assert await gateway.call(CHANGE_SETTINGS, SettingsChange(stopped=True), patience=30) == SETTINGS
    assert len(keys) == 1


async def test_a_patient_caller_outlasts_an_absent_owner(owner, gateway):
    async def answer(*_):
        return SETTINGS

    patient = asyncio.create_task(gateway.call(GET_SETTINGS, Nothing(), patience=30))
    with pytest.raises(Unavailable, match="engine"):
        await gateway.call(GET_SETTINGS, Nothing())
    await owner(GET_SETTINGS, answer)
    assert await patient == SETTINGS


async def test_a_long_call_lasts_while_its_owner_works_and_ends_when_it_dies(wiring):
    began, done = asyncio.Event(), asyncio.Event()

    async def work(*_):
        began.set()
        await done.wait()
        return Nothing()

    async def under_way(owner, call, request):
        await owner.serve(call, work)
        await owner.report_ready()
        began.clear()
        asking = asyncio.create_task(sandbox.call(call, request))
        await began.wait()
        return asking

    ticket = WithToken[Nothing](token="ticket", body=Nothing())
    async with asyncio.timeout(30), bus_as(wiring, SANDBOX) as sandbox, bus_as(wiring, ENGINE) as engine:
        with pytest.raises(Unavailable, match="train"):
            await asyncio.wait_for(sandbox.call(REFRESH_BASE, ticket), 5)
        older = await under_way(engine, HANDED_OVER, HandedOver(lease=Lease(run=1, epoch=1)))
        async with bus_as(wiring, TRAIN) as train:
            orphaned = await under_way(train, REFRESH_BASE, ticket)
        with pytest.raises(Unavailable, match="train"):
            await orphaned
        done.set()
        assert await older == Nothing()


@pytest.mark.parametrize("service", [DOOR, SANDBOX])
async def test_the_server_refuses_every_call_that_is_not_declared_for_a_service(wiring, service):
    refused = []

    async def note(error):
        refused.append(str(error))

    password = wiring.nats_password(service).get_secret_value()
    client = await nats.connect(wiring.nats_url, user=service, password=password, error_cb=note)
    others = [call.subject(caller) for call in CALLS for caller in Service if caller != service]
    undeclared = [call.subject(service) for call in CALLS if service not in call.callers]
    declared = [call.subject(service) for call in CALLS if service in call.callers]
    for subject in (*others, *undeclared, *declared):
        await client.publish(subject)
    listening = ("call.vault.>", "_INBOX_gateway.>", "event.vault.>")
    for subject in listening:
        await client.subscribe(subject)
    for _ in range(2):  # The first flush may overtake what the client has buffered.
        await client.flush()
    await client.close()
    assert {error.split('"')[1] for error in refused} == {*others, *undeclared, *map(str.lower, listening)}


async def test_the_server_asks_for_a_password(wiring):
    reader, writer = await asyncio.open_connection(*wiring.nats_url.removeprefix("nats://").split(":"))
    writer.write(b"CONNECT {}\r\nPING\r\n")
    assert b"Authorization Violation" in await reader.read()
    writer.close()


async def test_a_service_starts_although_nats_falls_silent_meanwhile(wiring, gateway, monkeypatch):
    async def silent():
        raise nats.errors.FlushTimeoutError

    async with bus_as(wiring, DOOR) as door:
        with monkeypatch.context() as patch:
            patch.setattr(door.client, "flush", silent)
            await door.report_ready()
        await gateway.call(HEALTH[DOOR], Nothing(), patience=30)
