"""The door's verbs as the tools of an MCP server, over streamable HTTP."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Request, Response

from domo_contracts.assignments import LIST_VERBS
from domo_contracts.errors import Unavailable
from domo_contracts.values import Nothing, WithToken
from domo_door.access import AgentRoute, OwnToken
from domo_door.mcp.tools import tools_of
from domo_runtime.web.bodies import read_body
from domo_runtime.web.routing import Ask

router = APIRouter(route_class=AgentRoute, include_in_schema=False)


@router.post("/mcp")
async def serve(request: Request, ask: Ask, token: OwnToken) -> Response:
    try:
        listed = set(map(str, (await ask(LIST_VERBS, WithToken[Nothing](token=token, body=Nothing()))).verbs))
    except Unavailable:
        # A client that fails to connect stays without tools. The list is no secret, and the engine guards each call.
        listed = set(tools_of(request.app))

    # The SDK takes a second to import, and 30 MB. A door that nobody asks for MCP pays neither.
    await asyncio.to_thread(import_module, "domo_door.mcp.exchange")
    from domo_door.mcp.exchange import Exchange

    return Exchange(request, await read_body(request), listed)
