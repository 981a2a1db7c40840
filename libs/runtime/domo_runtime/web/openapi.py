"""What the OpenAPI document needs beyond what FastAPI works out: problems, the token, and optional bodies."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from domo_contracts.errors import DomoError, Problem
from domo_runtime.web.problems import MEDIA_TYPE

_SCHEMAS = "#/components/schemas/"

SECURITY: dict[str, Any] = {"security": [{"token": []}]}


def responses(errors: Iterable[type[DomoError]]) -> dict[int | str, dict[str, Any]]:
    """A response for each status. `x-codes` lists the codes that it can carry."""
    described: dict[int | str, dict[str, Any]] = {}
    for status, group in groupby(sorted(set(errors), key=lambda e: (e.status, e.code)), lambda e: e.status):
        meanings = {error.code: error.__doc__ for error in group}
        described[status] = {
            "description": "\n\n".join(f"`{code}`: {meaning}" for code, meaning in meanings.items()),
            "content": {MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}},
            "x-codes": list(meanings),
        }
    return described


def completed(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schemas = components["schemas"]
    schemas["Problem"] = Problem.model_json_schema()
    for operations in document["paths"].values():
        for operation in operations.values():
            if body := operation.get("requestBody"):
                name = body["content"]["application/json"]["schema"]["$ref"].removeprefix(_SCHEMAS)
                body["required"] = "required" in schemas[name]
    return document
