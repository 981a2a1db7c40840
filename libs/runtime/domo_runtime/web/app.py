"""The application that the gateway and the door each put their routes on."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI

from domo_contracts.errors import Unavailable
from domo_contracts.values import Model
from domo_runtime.bus import Bus
from domo_runtime.web import openapi
from domo_runtime.web.frame import Frame, Hosts
from domo_runtime.web.problems import answer_with_problems


class Readiness(Model):
    ready: bool


class App(FastAPI):
    def __init__(self, bus: Bus, hosts: Hosts, summary: str) -> None:
        super().__init__(
            title=f"Maggiordomo {bus.service}",
            summary=summary,
            version=version("maggiordomo"),
            # FastAPI's documentation pages load their scripts from a CDN.
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
        )
        self.state.bus = bus
        self.add_middleware(Frame, bus.service, hosts)
        answer_with_problems(self)

        @self.get("/readyz", tags=["health"], operation_id="ready", responses=openapi.responses([Unavailable]))
        async def ready() -> Readiness:
            """200 once every service answers. Otherwise the problem's `missing` names those that do not."""
            if missing := await bus.unready():
                raise Unavailable(f"Not ready: no answer from {', '.join(missing)}.", missing=missing)
            return Readiness(ready=True)

    def take(self, *routers: APIRouter) -> None:
        """Their routes, as they are. `include_router` would analyse each one again, at the first request."""
        self.router.routes += [route for router in routers for route in router.routes]

    def openapi(self) -> dict[str, Any]:
        return openapi.completed(super().openapi())
