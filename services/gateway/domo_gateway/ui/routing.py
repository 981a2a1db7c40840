"""What every page has around it: the log-in, the shell's facts, and errors as pages."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from domo_contracts.calls import Call
from domo_contracts.errors import DomoError, Forbidden, InvalidInput, Unauthorized
from domo_contracts.overview import GET_GLANCE
from domo_contracts.queues import GET_QUEUE, GET_QUEUES, Queue, QueueIds
from domo_contracts.values import ById, Nothing, Page, Paging
from domo_contracts.vault import VAULT_STATUS
from domo_gateway.access import csrf_token, from_another_site, session_token, verify
from domo_gateway.paging import all_pages
from domo_gateway.ui.rendering import render
from domo_runtime.web.routing import Asker

Item = TypeVar("Item")


class OpenPageRoute(APIRoute):
    async def admit(self, request: Request) -> None:
        # A link from elsewhere, such as a notification's, may open a page. Nothing else of another site may.
        if from_another_site(request) and request.headers.get("Sec-Fetch-Dest") != "document":
            raise Forbidden("Pages of other sites may not load this one.")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            try:
                await self.admit(request)
                try:
                    return await handle(request)
                except RequestValidationError as error:
                    raise InvalidInput.describing(error.errors()) from None
            except Unauthorized:
                wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
                return RedirectResponse(f"/ui/login?{urlencode({'next': wanted})}", 303)
            except DomoError as error:
                return await render("error", status=error.status, problem=error.problem())

        return admit_and_handle


class PageRoute(OpenPageRoute):
    async def admit(self, request: Request) -> None:
        await super().admit(request)
        await verify(request, session_token(request))


def pages() -> APIRouter:
    return APIRouter(prefix="/ui", route_class=PageRoute, include_in_schema=False)


class Shell:
    """Renders a template inside the navigation and the bars."""

    def __init__(self, request: Request, facts: dict[str, Any]) -> None:
        self._facts = {"request": request, "csrf": csrf_token(request.state.token), **facts}

    async def __call__(self, template: str, /, **values: Any) -> Response:
        return await render(template, **self._facts, **values)


async def _shell(request: Request) -> Shell:
    # Before the page reads anything else, so that whatever changes from here on has a later `seq` than the page.
    ask = Asker(request)
    glance, vault = await asyncio.gather(ask(GET_GLANCE, Nothing()), ask(VAULT_STATUS, Nothing()))
    return Shell(request, {"glance": glance, "vault": vault.state})


Show = Annotated[Shell, Depends(_shell)]


async def read_queue(ask: Asker, number: int) -> Queue:
    return await ask(GET_QUEUE, ById[Nothing](id=number, body=Nothing()))


async def read_queues(ask: Asker, numbers: Iterable[int]) -> dict[int, Queue]:
    wanted = QueueIds(ids=list(numbers))
    return {queue.id: queue for queue in await all_pages(partial(ask, GET_QUEUES), wanted)} if wanted.ids else {}


async def every(ask: Asker, call: Call[Paging, Page[Item]]) -> list[Item]:
    return await all_pages(lambda paging: ask(call, paging), Paging())
