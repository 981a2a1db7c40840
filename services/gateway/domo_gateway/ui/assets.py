"""The stylesheet, the modules and the icon, under a path that changes with their content so that browsers keep them."""

import hashlib
from importlib.resources import files

from fastapi import APIRouter, Response

from domo_contracts.errors import NotFound

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in (files("domo_gateway.ui") / "static").iterdir()}
_EDITION = hashlib.sha256(repr(sorted(_FILES.items())).encode()).hexdigest()[:12]

FOLDER = f"/ui/static/{_EDITION}"

router = APIRouter(include_in_schema=False)


def text(name: str) -> str:
    return _FILES[name].decode()


@router.get(FOLDER + "/{name}")
async def asset(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("There is no such file.")
    forever = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_FILES[name], media_type=_TYPES[name.rpartition(".")[2]], headers=forever)
