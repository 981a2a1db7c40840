"""The two ports as their clients see them, for tests that start and stop single services."""

from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import psycopg
import pytest

import domo_door.main
import domo_gateway.main
import domo_vault.main

PASSPHRASE = "correct horse battery"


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


def sql(wiring, statement, *parameters):
    """Runs a statement as the database's administrator."""
    with psycopg.connect(wiring.admin_url) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


async def operations(client):
    """Each (method, path, operation) of the OpenAPI document on the client's port."""
    paths = ok(await client.get(root(client, "/openapi.json")))["paths"]
    return [(method.upper(), path, operation) for path in paths for method, operation in paths[path].items()]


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
