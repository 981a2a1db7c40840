"""Budgets: optional limits on what runs may use, for one queue or for one day."""

from typing import Annotated

from pydantic import Field

from domo_contracts.values import Input, Model


class Budget(Input):
    """A null is no limit."""

    tokens: Annotated[int, Field(ge=1, le=10**15, strict=True)] | None = None
    """Input, cached or not, and output."""
    usd: Annotated[float, Field(gt=0, le=10**9, strict=True, allow_inf_nan=False)] | None = None
    """Binds only where the harness reports a cost."""
    seconds: Annotated[int, Field(ge=1, le=10**9, strict=True)] | None = None
    """The time that agents ran. Checks, waiting, and runs that ended in a fault of ours do not count."""


class Spent(Model):
    """What counts against a budget, live runs included."""

    tokens: int = 0
    usd: float = 0
    seconds: int = 0
