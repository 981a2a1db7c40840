"""Sandboxes, and taking one out of service."""

from domo_contracts.sandboxes import DRAIN_SANDBOX, LIST_SANDBOXES, REMOVE_SANDBOX, RESUME_SANDBOX, Sandbox
from domo_contracts.values import ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("sandboxes", OperatorRoute)


@api.route("GET", "/sandboxes", LIST_SANDBOXES)
async def list_sandboxes(ask: Ask, paging: Paged) -> Page[Sandbox]:
    return await ask(LIST_SANDBOXES, paging)


@api.route("POST", "/sandboxes/{name}/drain", DRAIN_SANDBOX)
async def drain_sandbox(ask: Ask, name: Name, body: NoFields) -> Sandbox:
    """It finishes the queues whose workspaces it has, and takes nothing new."""
    return await ask(DRAIN_SANDBOX, ByName[Nothing](name=name, body=Nothing()))


@api.route("POST", "/sandboxes/{name}/resume", RESUME_SANDBOX)
async def resume_sandbox(ask: Ask, name: Name, body: NoFields) -> Sandbox:
    return await ask(RESUME_SANDBOX, ByName[Nothing](name=name, body=Nothing()))


@api.route("DELETE", "/sandboxes/{name}", REMOVE_SANDBOX, status=204)
async def remove_sandbox(ask: Ask, name: Name) -> None:
    """Its queues go on elsewhere, from the commits that the train holds, each in a new session."""
    await ask(REMOVE_SANDBOX, ByName[Nothing](name=name, body=Nothing()))
