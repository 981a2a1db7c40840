"""The first run, logging in, and unlocking: all that turns a passphrase into a cookie."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from domo_contracts.errors import Unauthorized
from domo_contracts.values import ById, Nothing, WithToken
from domo_contracts.vault import (
    LOG_IN,
    REVOKE_TOKEN,
    SET_UP,
    VAULT_STATUS,
    VERIFY_TOKEN,
    LogIn,
    LogInRequest,
    SetUp,
    SetUpRequest,
    VaultState,
)
from domo_gateway.access import BrowserRoute, Caller, session_token, start_session, verify
from domo_gateway.ui.rendering import render
from domo_gateway.ui.routing import OpenPageRoute
from domo_runtime.web.routing import Ask

_pages = APIRouter(prefix="/ui", route_class=OpenPageRoute, include_in_schema=False)
_forms = APIRouter(prefix="/ui", route_class=BrowserRoute, include_in_schema=False)
ROUTERS = (_pages, _forms)


@_pages.get("/setup")
async def setup_page(ask: Ask) -> Response:
    is_new = (await ask(VAULT_STATUS, Nothing())).state == VaultState.NEW
    return await render("setup") if is_new else RedirectResponse("/ui", 303)


@_pages.get("/login")
async def login_page(ask: Ask, wanted: Annotated[str, Query(alias="next")] = "/ui") -> Response:
    vault = (await ask(VAULT_STATUS, Nothing())).state
    if vault == VaultState.NEW:
        return RedirectResponse("/ui/setup", 303)
    return await render(
        "login", vault=vault, next=wanted if re.fullmatch(r"/ui([/?][\w/?&=%+.~-]*)?", wanted) else "/ui"
    )


@_forms.post("/setup")
async def set_up(ask: Ask, client: Caller, body: SetUp, request: Request) -> Response:
    return start_session(request, (await ask(SET_UP, SetUpRequest(client=client, body=body))).token)


@_forms.post("/session")
async def log_in(ask: Ask, client: Caller, body: LogIn, request: Request) -> Response:
    issued = await ask(LOG_IN, LogInRequest(client=client, body=body))
    try:
        await verify(request, session_token(request))
    except Unauthorized:
        return start_session(request, issued.token)
    # It only unlocked the vault. The browser keeps its session, which its other tabs are using.
    spare = await ask(VERIFY_TOKEN, WithToken[Nothing](token=issued.token, body=Nothing()))
    await ask(REVOKE_TOKEN, ById[Nothing](id=spare.id, body=Nothing()))
    return Response(status_code=204)
