"""What a project's builds need of the cage: paths to read, and caches that outlast a workspace."""

from typing import Annotated

from pydantic import Field

from domo_contracts.values import Line

Caches = Annotated[list[Line], Field(max_length=20)]
