"""`domo settings`: the daily budget, the clocks and disk care."""

from typing import Annotated

from typer import Option

from domo_cli import amounts
from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import given
from domo_cli.terminal import fields
from domo_cli.views.budgets import against
from domo_contracts.settings import Settings
from domo_contracts.wording import counted, duration

app = group()


@command(app, "settings")
def settings(
    gateway: Gateway,
    output: Output,
    daily_tokens: amounts.Tokens = None,
    daily_usd: amounts.Dollars = None,
    daily_time: Annotated[str | None, Option(metavar="TIME", help="Budget: the agents' time, like 8h.")] = None,
    silence: Annotated[str | None, Option(metavar="TIME", help="How long an agent may be silent, like 15m.")] = None,
    step_time: Annotated[str | None, Option(metavar="TIME", help="How long it may work on one step.")] = None,
    retry: Annotated[str | None, Option(metavar="TIME", help="The first wait for a model that is away.")] = None,
    retention_days: Annotated[int | None, Option(metavar="N", help="To keep a closed queue's workspace.")] = None,
    min_free_mb: Annotated[int | None, Option(metavar="N", help="A sandbox with less starts no run.")] = None,
) -> None:
    """Show or set the daily budget, the clocks and disk care."""
    clocks = {"silence_seconds": silence, "step_seconds": step_time, "retry_seconds": retry}
    limits = amounts.limits_given(daily_tokens, daily_usd, daily_time)
    changes = given(
        **{name: amounts.seconds(typed) for name, typed in clocks.items() if typed is not None},
        daily_budget=amounts.merged(limits, lambda: gateway.get("/settings", Settings).daily_budget),
        retention_days=retention_days,
        min_free_mb=min_free_mb,
    )
    now = gateway.send("PATCH", "/settings", Settings, changes) if changes else gateway.get("/settings", Settings)
    facts = {
        "daily budget": against(now.spent_today, now.daily_budget) or "none",
        "silence": duration(now.silence_seconds),
        "step time": duration(now.step_seconds),
        "retry": f"after {now.retry_seconds:g} s, doubling",
        "retention": counted(now.retention_days, "day"),
        "least free space": f"{now.min_free_mb:,} MiB",
    }
    output.show(now, fields(facts.items()))
