"""The operator's routes, asked of the door. The bus would refuse their calls anyway; this tells the agent why."""

import re

from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from domo_contracts.assignments import OPERATOR_RESOURCES
from domo_contracts.errors import DomoError, Forbidden
from domo_contracts.room_socket import PATH
from domo_runtime.web.routing import API

_OPERATORS = re.compile(rf"(/ui|{API}/({'|'.join(OPERATOR_RESOURCES)}))(/|$)")


class UpgradeRequired(DomoError, code="upgrade_required", status=426):
    """The room's socket was asked for without a WebSocket handshake."""


async def no_such_route(scope: Scope, receive: Receive, send: Send) -> None:
    """Answers whatever no route of the door's own has matched, without a look at its token or its body."""
    if scope["path"] == API + PATH:
        raise UpgradeRequired("This is a WebSocket. A reverse proxy must pass on the headers Upgrade and Connection.")
    if _OPERATORS.match(scope["path"]):
        raise Forbidden(
            "This route is the operator's, and this port is the agents' door, where no token opens it. "
            f"An agent may suggest work with POST {API}/proposals; /openapi.json lists what else it may do."
        )
    raise HTTPException(404)
