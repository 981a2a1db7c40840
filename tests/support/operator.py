"""The operator, at the gateway's API."""

import json

import httpx

from tests.support.waiting import eventually

PASSPHRASE = "correct horse battery"


class Operator:
    """Each verb asserts success and returns the JSON. `refused` asserts an error and returns the problem."""

    def __init__(self, url):
        self.http = httpx.AsyncClient(base_url=f"{url}/api/v1", trust_env=False, verify=False, timeout=60)

    async def log_in(self, passphrase=PASSPHRASE):
        token = (await self.post("/session", passphrase=passphrase))["token"]
        self.http.headers["Authorization"] = f"Bearer {token}"

    async def _succeed(self, method, path, **options):
        reply = await self.http.request(method, path, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    async def get(self, path, /, **query):
        return await self._succeed("GET", path, params=query)

    async def post(self, path, /, **body):
        return await self._succeed("POST", path, json=body)

    async def put(self, path, /, **body):
        return await self._succeed("PUT", path, json=body)

    async def patch(self, path, /, **body):
        return await self._succeed("PATCH", path, json=body)

    async def delete(self, path):
        return await self._succeed("DELETE", path)

    async def refused(self, method, path, /, **body):
        reply = await self.http.request(method, path, json=body or None)
        assert reply.is_error, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    async def items(self, path, /, **query):
        """All pages."""
        found, query = [], {"limit": 200, **query}
        while True:
            page = await self.get(path, **query)
            found += page["items"]
            if page["next"] is None:
                return found
            query["after"] = page["next"]

    async def queue(self, queue):
        return await self.get(f"/queues/{queue}")

    async def propose(self, *steps, project="shop", title="Some work", **fields):
        return (await self.post("/queues", project=project, title=title, steps=list(steps), **fields))["id"]

    async def start(self, *steps, cap=10, **fields):
        queue = await self.propose(*steps, **fields)
        await self.post(f"/queues/{queue}/accept", steps_cap=cap)
        return queue

    async def until(self, queue, *, within=60, **wanted):
        """The queue, once these fields have these values. It fails at once if the queue closes otherwise."""

        async def reached():
            found = await self.queue(queue)
            matches = all(found[field] == value for field, value in wanted.items())
            if not matches and found["state"] == "closed":
                raise RuntimeError(f"Wanted {wanted}, but it closed: {json.dumps(found, indent=2)}")
            assert matches, f"Wanted {wanted}, but it is: {json.dumps(found, indent=2)}"
            return found

        return await eventually(reached, within=within)

    async def transcript(self, queue):
        """The entries of all the queue's runs."""
        runs = await self.items("/runs", queue=queue)
        return [entry for run in runs for entry in await self.items(f"/runs/{run['id']}/transcript")]

    async def event_types(self, queue):
        return [event["type"] for event in await self.items("/events", queue=queue)]
