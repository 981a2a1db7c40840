"""The two ports as their clients see them, for tests that start and stop single services."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import psycopg
import pytest

import domo_door.main
import domo_gateway.main
import domo_vault.main
from domo_contracts.calls import SANDBOX
from tests.support.claimant import Claimant
from tests.support.operator import PASSPHRASE
from tests.support.servers import bus_as


def api_client(port, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"http://127.0.0.1:{port}/api/v1"
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60)


def root(client, path):
    """The URL of a path outside `/api/v1`."""
    return client.base_url.join(path)


def problem(reply, status, code):
    """Asserts that the reply is this problem, and returns its detail."""
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json"), reply.text
    body = reply.json()
    assert (body["status"], body["code"]) == (status, code), body
    return body["detail"]


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


def vault_running(wiring, passphrase_file=None):
    options = replace(wiring.options, passphrase_file=passphrase_file)
    return domo_vault.main.running(replace(wiring, options=options).vault())


async def log_in(client, passphrase=PASSPHRASE):
    token = ok(await client.post("/session", json={"passphrase": passphrase}))["token"]
    client.headers["Authorization"] = f"Bearer {token}"
    return token


@asynccontextmanager
async def vault_set_up(wiring, client):
    """A new vault, unlocked, to which `client` is logged in."""
    async with vault_running(wiring) as vault:
        reply = await client.post("/vault/setup", json={"code": vault.setup_code, "passphrase": PASSPHRASE})
        client.headers["Authorization"] = f"Bearer {ok(reply)['token']}"
        yield vault


async def sql(wiring, statement, *parameters):
    """Runs a statement as the database's administrator."""
    async with await psycopg.AsyncConnection.connect(wiring.admin_url) as connection:
        cursor = await connection.execute(statement, parameters or None)
        return await cursor.fetchall() if cursor.description else None


async def operations(client):
    """Each (method, path, operation) of the OpenAPI document on the client's port."""
    paths = ok(await client.get(root(client, "/openapi.json")))["paths"]
    return [(method.upper(), path, operation) for path in paths for method, operation in paths[path].items()]


def filled(path, number="1", name="shop"):
    """A path of the OpenAPI document, with values for its parameters."""
    return re.sub(r"\{(\w+)\}", lambda found: number if found[1] == "id" else name, path)


async def status_before_body(client, request_line, *headers):
    """The status of the reply to a request whose body is never sent."""
    reader, writer = await asyncio.open_connection(client.base_url.host, client.base_url.port)
    writer.write("\r\n".join([f"{request_line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode())
    status_line = await reader.readline()
    writer.close()
    await writer.wait_closed()
    return int(status_line.split()[1])


async def live_run(world, **agent):
    """The order for the first of a queue's two steps, claimed as a sandbox claims it."""
    await world.add_project()
    await world.operator.post("/agents", name="worker", harness="command", command=["true"], **agent)
    await world.operator.start("First", "Second")
    return await next_order(world)


async def next_order(world):
    async with bus_as(world.wiring, SANDBOX) as bus:
        await (claimant := Claimant(bus)).join()
        return await claimant.order()


_ODD_WORDS = ("%00", "%ED%A0%80", "9" * 30, "2147483648", "-1", "a%27%0D%0A")
_ODD_VALUES = ("a\0b", "\ud800", 10**30, None, ["\0"], {"\0": "\0"})


async def assert_odd_input_is_never_our_fault(client, good_bodies):
    """Spoils each parameter and each field of each route in turn. Every reply must be one that the route declares.

    `good_bodies` has a valid body for each schema with required fields, so that one fault does not hide another.
    """
    schemas = ok(await client.get(root(client, "/openapi.json")))["components"]["schemas"]
    for method, path, operation in await operations(client):
        requests, good = [], None
        if "requestBody" in operation:
            name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
            good = good_bodies[name] if "required" in schemas[name] else {}
            fields = schemas[name]["properties"]
            requests += [(filled(path), {**good, field: value}) for field in fields for value in _ODD_VALUES]
        if "{" in path:
            requests += [(filled(path, word, word), good) for word in _ODD_WORDS]
        queries = [parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
        requests += [(f"{filled(path)}?{query}={word}", good) for query in queries for word in _ODD_WORDS]

        for target, body in requests:
            reply = await client.request(method, root(client, target), content=json.dumps(body))
            said = f"{method} {target} {body!r}: {reply.status_code} {reply.text}"
            assert reply.status_code < 500, said
            assert str(reply.status_code) in operation["responses"], said
            if reply.is_error:
                assert reply.json()["code"] in operation["responses"][str(reply.status_code)]["x-codes"], said


@pytest.fixture
async def gateway(wiring):
    """A client of the gateway, which is the only service that runs."""
    async with domo_gateway.main.running(wiring.gateway()), api_client(wiring.options.port) as client:
        yield client


@pytest.fixture
async def operator(wiring, gateway):
    """The same client, with an unlocked vault behind it and a token."""
    async with vault_set_up(wiring, gateway):
        yield gateway


@pytest.fixture
async def door(wiring):
    """A client of the door, without a token."""
    async with domo_door.main.running(wiring.door()), api_client(wiring.options.door_port) as client:
        yield client
