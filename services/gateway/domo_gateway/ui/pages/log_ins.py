"""How an agent is signed in, and signing it in and out."""

from fastapi import Response

from domo_contracts.log_ins import GET_LOG_IN
from domo_contracts.values import ByName, Name, Nothing
from domo_gateway.ui.routing import Show, pages
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/settings/agents/{name}/log-in")
async def log_in(show: Show, ask: Ask, name: Name) -> Response:
    return await show("settings/log_in", log_in=await ask(GET_LOG_IN, ByName[Nothing](name=name, body=Nothing())))
