"""`domo up` as an operator starts it: its own PostgreSQL and NATS, with the settings that it gives them."""

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg

from bench.figures import NotDone, expect
from domo_cli.stack.home import Home
from domo_cli.stack.ports import free_port
from tests.support.repositories import bare_remote

PASSPHRASE = "only for this benchmark"
PROJECT = "shop"
_PATIENCE_SECONDS = 300


async def until(claim: str, ask: Callable[[], Awaitable[Any]], every: float = 0.1) -> Any:
    """The first true answer."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (answer := await ask()):
        expect(time.monotonic() < deadline, f"{claim}, within {_PATIENCE_SECONDS} s")
        await asyncio.sleep(every)
    return answer


class Api:
    def __init__(self, client: httpx.AsyncClient, token: str) -> None:
        self._client = client
        self._headers = {"Authorization": f"Bearer {token}"}

    async def get(self, path: str, **query: Any) -> Any:
        return self._read(await self._client.get(f"/api/v1{path}", params=query, headers=self._headers))

    async def send(self, method: str, path: str, /, **body: Any) -> Any:
        return self._read(await self._client.request(method, f"/api/v1{path}", json=body, headers=self._headers))

    async def post(self, path: str, /, **body: Any) -> Any:
        return await self.send("POST", path, **body)

    async def items(self, path: str, **query: Any) -> list[Any]:
        page = await self.get(path, limit=200, **query)
        return page["items"] + (await self.items(path, **query | {"after": page["next"]}) if page["next"] else [])

    @staticmethod
    def _read(reply: httpx.Response) -> Any:
        if not reply.is_success:
            raise NotDone(f"{reply.request.method} {reply.url.path} should succeed: {reply.text}")
        return reply.json() if reply.content else None


@dataclass(frozen=True)
class Stack:
    folder: Path
    process: psutil.Process
    start_seconds: float
    browser: httpx.AsyncClient
    """It has a session's cookie."""
    operator: Api
    door: httpx.AsyncClient

    @property
    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    @property
    def door_port(self) -> int:
        return self.door.base_url.port or 0

    def log(self, event: str) -> list[dict[str, Any]]:
        lines = (self.folder / "domo.log").read_text().splitlines()
        return [json.loads(line) for line in lines if f'"event": "{event}"' in line]

    def add_database(self, name: str) -> str:
        """For a baseline, on the same server. Returns its URL."""
        with psycopg.connect(self.database_url(), autocommit=True) as server:
            for setting in ("fsync", "synchronous_commit", "full_page_writes"):
                expect(server.execute(f"SHOW {setting}").fetchone() == ("on",), f"{setting} should be on")
            server.execute(f"CREATE DATABASE {name}")
        return self.database_url(name)

    def database_url(self, database: str = "postgres") -> str:
        """As the server's administrator."""
        home = Home(self.folder / "home")
        port = (home.path / "postgres/data/postmaster.pid").read_text().splitlines()[3]
        return f"postgresql://domo_admin:{home.password('postgres admin')}@127.0.0.1:{port}/{database}"

    async def add_project(self, **fields: Any) -> Path:
        """Returns its remote."""
        remote = bare_remote(self.folder / f"{PROJECT}.git")
        await self.operator.post("/projects", name=PROJECT, repo=str(remote), min_docs=[], landing="auto", **fields)
        return remote

    async def add_remote_agent(self, name: str) -> str:
        """Returns its token."""
        return str((await self.operator.post("/agents", name=name, harness="remote"))["token"])

    async def propose(self, title: str, steps: list[str], **fields: Any) -> int:
        return int((await self.operator.post("/queues", project=PROJECT, title=title, steps=steps, **fields))["id"])

    async def start(self, title: str, steps: list[str], **fields: Any) -> int:
        queue = await self.propose(title, steps, **fields)
        await self.operator.post(f"/queues/{queue}/accept", steps_cap=len(steps))
        return queue

    async def closed(self, queue: int, outcome: str, every: float = 0.25) -> Any:
        async def has_closed() -> Any:
            now = await self.operator.get(f"/queues/{queue}")
            expect(now["state"] != "paused", f"queue {queue} should not pause: {now['holds']}")
            return now if now["state"] == "closed" else None

        ended = await until(f"queue {queue} should close", has_closed, every)
        expect(ended["outcome"] == outcome, f"queue {queue} should be {outcome}, not {ended['outcome']}")
        return ended

    async def page(self, path: str, shows: str) -> float:
        """The milliseconds until its last byte."""
        began = time.perf_counter()
        reply = await self.browser.get(path)
        took = (time.perf_counter() - began) * 1000
        expect(reply.status_code == 200 and shows in reply.text, f"{path} should show {shows!r} ({reply.status_code})")
        return took


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[Stack]:
    """A folder that has been used before gives a warm start. The stack's log is `domo.log` in it."""
    folder.mkdir(mode=0o711, exist_ok=True)
    port, door_port = free_port(), free_port()
    (folder / "passphrase").write_text(PASSPHRASE)
    options = ["--home", str(folder / "home"), "--port", str(port), "--door-port", str(door_port)]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DOMO_PASSPHRASE_FILE": str(folder / "passphrase")}
    async with _client(port) as browser, _client(door_port) as door:
        began = time.monotonic()
        with (folder / "domo.log").open("a") as log:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", "domo_cli", "up", *options, env=env, stdout=log, stderr=log
            )

        async def is_ready() -> bool:
            if process.returncode is not None:
                raise NotDone(f"`domo up` should start: {(folder / 'domo.log').read_text()[-2000:]}")
            with suppress(httpx.TransportError):
                return (await browser.get("/readyz")).is_success
            return False

        try:
            await until("`domo up` should be ready", is_ready, 0.05)
            start_seconds = time.monotonic() - began
            log_in = {"passphrase": PASSPHRASE}
            token = (await browser.post("/api/v1/session", json=log_in)).raise_for_status().json()["token"]
            (await browser.post("/ui/session", json=log_in)).raise_for_status()
            yield Stack(folder, psutil.Process(process.pid), start_seconds, browser, Api(browser, token), door)
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()


def _client(port: int) -> httpx.AsyncClient:
    # Shorter than the server's own keep-alive, so that no request meets a connection as it closes.
    limits = httpx.Limits(keepalive_expiry=2)
    return httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120, limits=limits)
