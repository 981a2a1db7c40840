"""The skill: all that an agent must know to take work, with this installation's address in it."""

from importlib.resources import files

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from domo_door.access import DoorUrl

router = APIRouter(tags=["skill"])

_TEXT = files(__package__).joinpath("SKILL.md").read_text(encoding="utf-8")


class Markdown(PlainTextResponse):
    media_type = "text/markdown"


@router.get("/SKILL.md", operation_id="skill", response_class=Markdown)
async def skill(door: DoorUrl) -> str:
    """In the Agent Skills format. It needs no token."""
    return _TEXT.replace("{{door}}", door)
