"""One request to `/mcp`, answered by a server that lasts no longer. So any door can answer the next one."""

import json
import logging
from collections.abc import Set
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from pydantic_core import from_json
from starlette.types import Message, Receive, Scope, Send

from domo_contracts import limits
from domo_contracts.errors import DomoError, NotFound
from domo_contracts.values import gist
from domo_door.mcp.tools import tools_of

logging.getLogger("mcp").setLevel(logging.WARNING)

_INSTRUCTIONS = (
    "Maggiordomo gives out coding work in steps, and lands it. If you have the tool `book`: find a step with `free`, "
    "`book` it, read `assignment`, clone the booking's `repo` with your token as the password, push to its `branch`, "
    "and `deliver`. Otherwise your step is in your prompt: commit your work, and end with `deliver`. "
    "A tool that fails answers with a problem, whose `detail` says what to do."
)


def _unreadable(message: bytes, error: ValueError) -> Response:
    """The SDK's own answer names no cause. A model can write half a surrogate pair, and must learn that it did."""
    asked = None
    with suppress(ValueError, RecursionError, KeyError, TypeError):
        asked = json.loads(message.decode(errors="replace"))["id"]
    fault = {"code": types.PARSE_ERROR, "message": f"The message is not JSON in UTF-8: {error}."}
    answer = {"jsonrpc": "2.0", "id": asked if isinstance(asked, int | str) else None, "error": fault}
    return Response(json.dumps(answer), 400, media_type="application/json")


class Exchange(Response):
    def __init__(self, request: Request, body: bytes, listed: Set[str]) -> None:
        super().__init__()
        self._request, self._message = request, body
        self._tools = tools_of(request.app)
        self._listed = [name for name in self._tools if name in listed]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            from_json(self._message)
        except ValueError as error:
            await _unreadable(self._message, error)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": self._message}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        server: Server[Any] = Server(
            "domo",
            title="Maggiordomo",
            version=self._request.app.version,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        # The door has checked the host, as it does for every route.
        host = self._request.headers["Host"]
        security = TransportSecuritySettings(validate_host=False, allowed_origins=[f"http://{host}", f"https://{host}"])
        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=True,
            security_settings=security,
            max_request_body_size=limits.BODY_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, replay, send)

    async def _list(self, _: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[self._described(name) for name in self._listed])

    def _described(self, name: str) -> types.Tool:
        tool = self._tools[name]
        # Documents keep their versions, and the rest only adds. Clients ask their user before a destructive tool.
        hints = types.ToolAnnotations(
            read_only_hint=tool.method == "GET", destructive_hint=False, open_world_hint=False
        )
        fields = dict(tool.schema["properties"])
        if "book" not in self._listed:
            fields.pop("booking", None)
        schema = tool.schema | {"properties": fields}
        return types.Tool(name=name, description=tool.description, input_schema=schema, annotations=hints)

    async def _call(self, _: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        """A tool that is not listed is still called: the engine's refusal says why the caller may not use it."""
        try:
            if call.name not in self._tools:
                raise NotFound(f"There is no tool {gist(call.name, 100)}. Yours are: {', '.join(self._listed)}.")
            reply = await self._tools[call.name].call(self._request, call.arguments or {})
            text, failed = reply.text, reply.is_error
        except DomoError as error:
            text, failed = error.problem().model_dump_json(), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
