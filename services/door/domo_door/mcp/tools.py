"""A tool is an operation of the door's OpenAPI document, and calling it is a request to the door's own route."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request

from domo_contracts.errors import InvalidInput
from domo_contracts.values import gist
from domo_runtime.logs import current_request_id
from domo_runtime.web.frame import REQUEST_ID
from domo_runtime.web.routing import API

_URL_VALUE_CHARS = 1_000


@dataclass(frozen=True)
class Tool:
    description: str
    schema: dict[str, Any]
    """Of one object, which holds the route's parameters and the fields of its body."""
    method: str
    path: str
    places: Mapping[str, str]
    """Where each argument goes: `path`, `query` or `body`."""

    async def call(self, outer: Request, arguments: Mapping[str, Any]) -> httpx.Response:
        """The route validates the arguments. Only what would keep them from reaching it is refused here."""
        given: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "body": {}}
        for name, value in arguments.items():
            if name not in self.places:
                raise InvalidInput(f"{gist(name, 100)}: Unknown field. This tool takes {self._fields()}.")
            # Some models fill every field, with null for those that they mean to leave out.
            if value is not None:
                place = self.places[name]
                given[place][name] = value if place == "body" else _in_url(name, value)
        segments = {name: _segment(name, given["path"]) for name, place in self.places.items() if place == "path"}

        request = httpx.Request(
            self.method,
            httpx.URL(str(outer.base_url)).join(self.path.format_map(segments)),
            params=given["query"],
            headers={b"Authorization": outer.headers["Authorization"].encode("latin-1")},
            content=None if self.method == "GET" else json.dumps(given["body"], ensure_ascii=False),
        )
        request.headers[REQUEST_ID] = current_request_id() or ""
        reply = await httpx.ASGITransport(outer.app).handle_async_request(request)
        await reply.aread()
        return reply

    def _fields(self) -> str:
        return ", ".join(self.places) or "no arguments"


def _in_url(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > _URL_VALUE_CHARS:
        raise InvalidInput(f"{name}: Is far too long.")
    return text


def _segment(name: str, values: Mapping[str, str]) -> str:
    """Anything but one whole segment of the path would lead to another route."""
    value = values.get(name, "").strip()
    if not value:
        raise InvalidInput(f"{name}: Field required.")
    if "/" in value or value in (".", ".."):
        raise InvalidInput(f"{name}: Must be a name or a number, not a path.")
    return quote(value)


def tools_of(app: FastAPI) -> dict[str, Tool]:
    """By name, which is that of the route's handler."""
    if not hasattr(app.state, "tools"):
        document = app.openapi()
        app.state.tools = {
            operation["operationId"]: _tool(method.upper(), path, operation, document["components"]["schemas"])
            for path, operations in document["paths"].items()
            for method, operation in operations.items()
            if path.startswith(API) and "security" in operation
        }
    tools: dict[str, Tool] = app.state.tools
    return tools


def _tool(method: str, path: str, operation: dict[str, Any], named: dict[str, Any]) -> Tool:
    parameters = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] != "header"]
    properties = {parameter["name"]: _plain(parameter["schema"], named) for parameter in parameters}
    places = {parameter["name"]: parameter["in"] for parameter in parameters}
    required = [parameter["name"] for parameter in parameters if parameter["required"]]
    if "requestBody" in operation:
        body = _plain(operation["requestBody"]["content"]["application/json"]["schema"], named)
        properties |= body["properties"]
        places |= dict.fromkeys(body["properties"], "body")
        required += body.get("required", ())
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Tool(operation.get("description", operation["summary"]), schema, method, path, places)


def _plain(schema: dict[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    """The schema as every model's API takes it: no references, no titles, and optional in place of nullable."""
    plain = {key: value for key, value in schema.items() if key != "title"}
    if reference := plain.pop("$ref", None):
        plain = _plain(named[reference.rpartition("/")[2]], named) | plain
    if choices := [_plain(choice, named) for choice in plain.pop("anyOf", ()) if choice != {"type": "null"}]:
        plain = (choices[0] if len(choices) == 1 else {"anyOf": choices}) | plain
    for key in ("items", "additionalProperties"):
        if isinstance(plain.get(key), dict):
            plain[key] = _plain(plain[key], named)
    if "properties" in plain:
        plain["properties"] = {name: _plain(field, named) for name, field in plain["properties"].items()}
    return plain
