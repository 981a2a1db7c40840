"""The installation's settings, a page for each subject."""

from fastapi import Request, Response

from domo_contracts.agents import LIST_ROLES, RoleSettings, Tool
from domo_contracts.notifications import LIST_CHANNELS
from domo_contracts.sandboxes import LIST_SANDBOXES
from domo_contracts.settings import GET_SETTINGS
from domo_contracts.values import Nothing
from domo_contracts.vault import LIST_SECRETS, LIST_TOKENS
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/settings")
async def work(show: Show, ask: Ask) -> Response:
    return await show("settings/work", settings=await ask(GET_SETTINGS, Nothing()))


@router.get("/settings/roles")
async def roles(show: Show, ask: Ask) -> Response:
    return await show("settings/roles", roles=await every(ask, LIST_ROLES), blank=RoleSettings(), tools=list(Tool))


@router.get("/settings/secrets")
async def secrets(show: Show, ask: Ask) -> Response:
    return await show("settings/secrets", secrets=await every(ask, LIST_SECRETS))


@router.get("/settings/notifications")
async def notifications(show: Show, ask: Ask) -> Response:
    return await show("settings/notifications", channels=await every(ask, LIST_CHANNELS))


@router.get("/settings/access")
async def access(show: Show, ask: Ask, request: Request) -> Response:
    return await show("settings/access", tokens=await every(ask, LIST_TOKENS), own=request.state.operator.id)


@router.get("/settings/sandboxes")
async def sandboxes(show: Show, ask: Ask) -> Response:
    return await show("settings/sandboxes", sandboxes=await every(ask, LIST_SANDBOXES))
