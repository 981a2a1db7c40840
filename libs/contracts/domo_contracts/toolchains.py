"""The caches of a project's tools: folders in the worker's home that outlast a workspace."""

import re
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from domo_contracts import limits
from domo_contracts.values import Line


def _in_the_home(value: str) -> str:
    path = PurePosixPath(re.sub(r"^(~|\$HOME|\$\{HOME\})(/+|$)", "", value))
    if path.is_absolute() or not path.parts or ".." in path.parts or str(path).startswith("~"):
        raise ValueError("must be a folder inside the worker's home, given from there, such as .cache/uv")
    return str(path)


def _outermost(folders: list[str]) -> list[str]:
    return [one for one in dict.fromkeys(folders) if not any(one.startswith(f"{other}/") for other in folders)]


Caches = Annotated[
    list[Annotated[Line, AfterValidator(_in_the_home)]], Field(max_length=limits.CACHES), AfterValidator(_outermost)
]
