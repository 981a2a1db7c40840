"""The hosts that a project's workers may reach."""

from typing import Annotated

from pydantic import Field

from domo_contracts.values import Line

Hosts = Annotated[list[Line], Field(max_length=200)]
