"""The door's `/mcp`, as the SDK's client sees it."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from domo_contracts import limits
from domo_contracts.assignments import Verb
from tests.support.edge import live_run, problem

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
AS_JSON = {"Content-Type": "application/json"}
WORKERS = {"assignment", "deliver", "note", "documents", "read_document", "write_document", "propose"}


class Tools:
    def __init__(self, client):
        self.client = client

    async def listed(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result
        return json.loads(result.content[0].text)

    async def refused(self, code, tool, /, **arguments):
        """The problem's detail."""
        result = await self.client.call_tool(tool, arguments)
        found = json.loads(result.content[0].text)
        assert (result.is_error, found.get("code")) == (True, code), result
        return found["detail"]


@asynccontextmanager
async def connected(world, token, mode="auto", headers=None):
    headers = {"Authorization": f"Bearer {token}", **(headers or {})}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http,
        Client(streamable_http_client(f"{world.door_url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Tools(client)


async def test_a_worker_delivers_with_the_tools_of_its_role_and_is_told_what_it_does_wrong(world):
    order = await live_run(world)
    async with connected(world, order.task.token) as tools:
        listed = await tools.listed()
        assert set(listed) == WORKERS
        assert listed["write_document"].input_schema["required"] == ["name", "text"]
        delivery = listed["deliver"].input_schema["properties"]
        assert (delivery["status"]["enum"], delivery["report"]["type"]) == (["done", "blocked"], "string")
        assert "booking" not in delivery

        assert (await tools.call("assignment"))["step"]["prompt"] == "First"
        await world.operator.put("/projects/shop/documents/plan", text="The operator's")
        await tools.refused("stale_document", "write_document", name="plan", text="Blind")
        assert (await tools.call("read_document", name=" plan\n"))["text"] == "The operator's"
        assert (await tools.call("write_document", name="plan", text="Été"))["version"] == 2
        assert len((await tools.call("documents", limit=1, after=None))["items"]) == 1

        assert await tools.refused("invalid_input", "deliver") == "brief: Field required."
        assert "words: Unknown field" in await tools.refused("invalid_input", "note", words="Halfway")
        for name in ("../assignment", "..", "", None, "plan?x", "plan#x", "%2e%2e", "a\0", "a" * 100_000, ["plan"]):
            assert (await tools.refused("invalid_input", "read_document", name=name)).startswith("name: ")
        assert "deliver" in await tools.refused("not_found", "accept")
        await tools.refused("forbidden", "free")

        await tools.call("note", text="Halfway")
        receipt = await tools.call("deliver", brief="Done", status=None, next_steps=["More"])
    step = (await world.operator.queue(order.checkout.queue))["steps"][0]
    assert (step["id"], [note["text"] for note in step["notes"]]) == (receipt["step"], ["Halfway"])


async def test_a_free_agent_with_an_older_client_outlasts_a_door_and_an_engine_behind_a_proxy(world):
    await world.add_project()
    token = (await world.operator.post("/agents", name="far", harness="remote"))["token"]
    queue = await world.operator.start("Think", role="free")
    await world.restart("door", door_url="https://door.test")
    proxied = {"Host": "door.test", "X-Forwarded-Proto": "https"}

    async with connected(world, token, "legacy", proxied) as tools:
        assert set(await tools.listed()) >= {"free", "book", "release", *WORKERS}
        [free] = (await tools.call("free"))["items"]
        assert (await tools.call("book", step=free["step"]))["repo"] == "https://door.test/git/shop.git"

        await world.restart("door", door_url="https://door.test")
        await tools.call("deliver", brief="Thought")
        await world.operator.until(queue, outcome="done")

        await world.stop("engine")
        await tools.refused("unavailable", "free")


async def test_the_door_guards_mcp_as_it_does_its_routes(world):
    token = (await world.operator.post("/agents", name="far", harness="remote"))["token"]
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
    async with httpx.AsyncClient(base_url=world.door_url, headers=headers, trust_env=False, verify=False) as http:

        async def ping(**changed):
            return await http.post("/mcp", json=PING, headers=changed)

        assert (await ping()).json()["result"] == {}
        problem(await ping(Authorization=""), 401, "unauthorized")
        problem(await ping(Authorization=world.operator.http.headers["Authorization"]), 401, "unauthorized")
        problem(await ping(Host="elsewhere.test"), 421, "unknown_host")
        assert (await ping(Origin="https://elsewhere.test")).status_code == 403
        problem(await http.get("/mcp"), 405, "method_not_allowed")
        assert (await http.post("/mcp", json=[])).status_code == 400
        assert (await http.post("/mcp", json="x" * limits.BODY_BYTES)).status_code == 413
        assert (await http.post("/mcp", content=json.dumps(PING).encode("utf-8-sig"), headers=AS_JSON)).is_success
        unread = (await http.post("/mcp", content=json.dumps(PING | {"method": "\ud83e"}), headers=AS_JSON)).json()
        assert (unread["id"], unread["error"]["code"]) == (1, -32700)
        assert "hex escape" in unread["error"]["message"]

    tools = world.services["door"].state.tools
    assert set(tools) == set(Verb)
    assert "$ref" not in json.dumps([tool.schema for tool in tools.values()])


def test_a_door_starts_without_the_sdk():
    check = "import sys, domo_door.main; assert 'domo_door.mcp' in sys.modules; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
