"""The worker of a played run, at the proxy."""

import asyncio
import base64
from contextlib import asynccontextmanager, closing

import httpx


class Worker:
    def __init__(self, world, turn):
        self.turn, self.port, self.password = turn, world.wiring.egress_port, turn.order.proxy_token
        self._operator = world.operator

    async def request(self, url, method="GET", **options):
        proxy = f"http://run:{self.password}@127.0.0.1:{self.port}"
        async with httpx.AsyncClient(proxy=proxy, trust_env=False, verify=False, timeout=60) as http:
            return await http.request(method, url, **options)

    def head(self, line, *headers):
        basic = base64.b64encode(f"run:{self.password}".encode()).decode()
        return "\r\n".join([f"{line} HTTP/1.1", "Host: x", f"Proxy-Authorization: Basic {basic}", *headers, "\r\n"])

    @asynccontextmanager
    async def sending(self, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with closing(writer):
            writer.write(text.encode())
            yield reader, writer

    async def answer(self, text):
        async with self.sending(text) as (reader, _):
            return (await reader.read()).decode()

    @asynccontextmanager
    async def tunnel(self, site):
        async with self.sending(self.head(f"CONNECT {site.authority}")) as (reader, writer):
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200 ")
            yield reader, writer

    async def refused(self):
        return (await self._operator.get(f"/runs/{self.turn.lease.run}"))["refused"]
