"""A client of the gateway or the door. As the manual says, it repeats a request, with its key, until it knows."""

import asyncio
import time
import uuid

import httpx

from domo_runtime.loops import backoff

_NOT_YET = (423, 502, 503, 504)


class Refused(Exception):
    def __init__(self, reply):
        super().__init__(f"{reply.request.method} {reply.request.url.path}: {reply.status_code} {reply.text}")
        self.code = reply.json().get("code")


class Client:
    def __init__(self, name, url, http, journal):
        self.name, self.token = name, None
        self._url, self._http, self._journal = f"{url}/api/v1", http, journal

    async def get(self, path, **query):
        return (await self._answer("GET", path, {}, params=query)).json()

    async def items(self, path, **query):
        found, query = [], {"limit": 200, **query}
        while True:
            page = await self.get(path, **query)
            found += page["items"]
            if page["next"] is None:
                return found
            query["after"] = page["next"]

    async def change(self, method, path, /, **body):
        """It is in the journal even if it was refused, or never answered."""
        entry = {"by": self.name, "method": method, "path": path, "body": body, "sent": time.time(), "status": None}
        try:
            reply = await self._answer(method, path, entry, json=body, key=uuid.uuid4().hex)
            answer = reply.json() if reply.content else {}
            entry["reply"] = {name: answer[name] for name in _KEPT if name in answer}
            return answer
        finally:
            self._journal.write("request", **entry)

    async def post(self, path, /, **body):
        return await self.change("POST", path, **body)

    async def _answer(self, method, path, entry, key=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        headers |= {"Idempotency-Key": key} if key else {}
        for entry["tries"], pause in enumerate(backoff(0.2, 1), start=1):
            try:
                reply = await self._http.request(method, self._url + path, headers=headers, **options)
            except httpx.TransportError:
                pass
            else:
                if reply.status_code == 500:
                    self._journal.write("surprise", what=f"{method} {path} got a 500: {reply.text}")
                elif reply.status_code not in _NOT_YET:
                    break
            await asyncio.sleep(pause)
        entry["status"] = reply.status_code
        if reply.is_error:
            raise Refused(reply)
        return reply


_KEPT = ("id", "queue", "step", "booking", "seq", "version", "state")
"""Of a reply. The rest is large, or a token."""
