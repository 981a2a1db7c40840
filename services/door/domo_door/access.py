"""What the door knows of a request: its token, which only the engine can judge, and the address that it came to."""

from typing import Annotated

from fastapi import Depends, Request

from domo_door.settings import DoorSettings
from domo_runtime.web.routing import TokenRoute


class AgentRoute(TokenRoute):
    where_from = "A worker's is in the variable DOMO_TOKEN. The operator gives a free agent one: see /SKILL.md."


async def _token(request: Request) -> str:
    token: str = request.state.token
    return token


async def _door_url(request: Request) -> str:
    settings: DoorSettings = request.app.state.settings
    return (settings.door_url or str(request.base_url)).rstrip("/")


OwnToken = Annotated[str, Depends(_token)]
DoorUrl = Annotated[str, Depends(_door_url)]
