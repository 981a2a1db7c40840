"""The operator's routes, asked of the door. The bus would refuse their calls anyway; this tells the agent why."""

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from domo_contracts.assignments import OPERATOR_RESOURCES
from domo_contracts.errors import Forbidden
from domo_runtime.web.routing import API


class _Refusal:
    """An ASGI application rather than a function, so that its routes take every method."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise Forbidden(
            "This route is the operator's, and this port is the agents' door, where no token opens it. "
            f"An agent may suggest work with POST {API}/proposals; /openapi.json lists what else it may do."
        )


ROUTES = [
    Route(root + rest, _Refusal())
    for root in ("/ui", *(f"{API}/{resource}" for resource in sorted(OPERATOR_RESOURCES)))
    for rest in ("", "/{rest:path}")
]
