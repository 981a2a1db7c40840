"""docs/api.md says what the two OpenAPI documents say."""

import re
from pathlib import Path

from domo_runtime.web.problems import MethodNotAllowed, UnknownHost
from tests.support.edge import ok, operations, root

MANUAL = (Path(__file__).parents[2] / "docs" / "api.md").read_text()


def rows(heading):
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [[cell.strip(" ") for cell in line.split("|")[1:-1]] for line in section.splitlines() if line[:3] == "| `"]


def inputs(operation, schemas):
    """The route's fields and query parameters but those of paging, with `?` after the optional ones."""
    queries = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
    names = {query["name"] + "?" * (not query["required"]) for query in queries} - {"after?", "limit?"}
    if body := operation.get("requestBody"):
        schema = schemas[body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]]
        names |= {name if name in schema.get("required", ()) else f"{name}?" for name in schema["properties"]}
        assert body["required"] == any(not name.endswith("?") for name in names)
    return names


async def test_the_routes_their_inputs_and_their_statuses_are_documented(gateway, door):
    for client, heading in ((gateway, "The gateway"), (door, "The door")):
        schemas = ok(await client.get(root(client, "/openapi.json")))["components"]["schemas"]
        assert [name for name in schemas if "__" in name] == [], "Two models have one name, so their modules show."
        served = {
            f"`{method} {path.removeprefix('/api/v1')}`": (inputs(operation, schemas), min(operation["responses"]))
            for method, path, operation in await operations(client)
            if path.startswith("/api/")
        }

        assert {route: (set(re.findall("`(.+?)`", send)), reply[:3]) for route, send, reply in rows(heading)} == served


async def test_the_error_codes_and_their_statuses_are_documented(gateway, door):
    served = {(error.code, str(error.status)) for error in (MethodNotAllowed, UnknownHost)}
    for _, _, operation in [*await operations(gateway), *await operations(door)]:
        for status, response in operation["responses"].items():
            if status >= "400":
                assert list(response["content"]) == ["application/problem+json"]
                served |= {(code, status) for code in response["x-codes"]}

    assert {(code.strip("`"), status) for code, status, _ in rows("Errors")} == served
