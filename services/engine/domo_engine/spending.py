"""What has been spent against the budgets, and whether one is used up."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Select, func, select

from domo_contracts.budgets import Budget, Spent
from domo_contracts.runs import RunKind
from domo_engine.models import LIVE_RUN, QueueRow, RunRow
from domo_runtime.database import Tx

_SPENT: Select[*tuple[object, ...]] = select(
    func.coalesce(func.sum(func.coalesce(RunRow.input_tokens, 0) + func.coalesce(RunRow.output_tokens, 0)), 0).label(
        "tokens"
    ),
    func.coalesce(func.sum(RunRow.cost_usd), 0).label("usd"),
    func.coalesce(func.floor(func.sum(RunRow.seconds)), 0).label("seconds"),
).where(RunRow.kind == RunKind.STEP, RunRow.agent.is_not(None))
NO_LIMIT = Budget().model_dump()


async def spent_by(tx: Tx, queues: Collection[int]) -> defaultdict[int, Spent]:
    query = _SPENT.add_columns(RunRow.queue_id).where(RunRow.queue_id.in_(queues)).group_by(RunRow.queue_id)
    rows = await tx.execute(query)
    return defaultdict(Spent, {row.queue_id: Spent.model_validate(row, from_attributes=True) for row in rows})


async def spent_today(tx: Tx) -> Spent:
    """By the runs that have run today, in UTC. One that crosses midnight counts on both days, and escapes neither."""
    today = _SPENT.where(LIVE_RUN | (RunRow.ended_at >= func.date_trunc("day", func.now(), "UTC")))
    return Spent.model_validate((await tx.execute(today)).one(), from_attributes=True)


def used_up(budget: Budget, spent: Spent) -> str | None:
    """The first limit that is reached, in words."""
    if budget.tokens is not None and spent.tokens >= budget.tokens:
        return f"{spent.tokens:,} of {budget.tokens:,} tokens"
    if budget.usd is not None and spent.usd >= budget.usd:
        return f"${spent.usd:,.2f} of ${budget.usd:,.2f}"
    if budget.seconds is not None and spent.seconds >= budget.seconds:
        return f"{timedelta(seconds=spent.seconds)} of {timedelta(seconds=budget.seconds)} of time"
    return None


async def day_used_up(tx: Tx, daily: Budget) -> str | None:
    if daily.model_dump() != NO_LIMIT and (what := used_up(daily, await spent_today(tx))):
        return f"Today's budget is used up: {what}. Work goes on at 00:00 UTC, or when you raise the daily budget."
    return None


async def over_budget(tx: Tx, queue: QueueRow, daily: Budget) -> str | None:
    """Why no agent may be started for it, and the remedy."""
    if queue.budget.model_dump() != NO_LIMIT and (
        what := used_up(queue.budget, (await spent_by(tx, [queue.id]))[queue.id])
    ):
        return f"The queue's budget is used up: {what}. Raise it to go on."
    return await day_used_up(tx, daily)


async def usd_left(tx: Tx, queue: QueueRow, daily: Budget) -> float | None:
    left = []
    if queue.budget.usd is not None:
        left.append(queue.budget.usd - (await spent_by(tx, [queue.id]))[queue.id].usd)
    if daily.usd is not None:
        left.append(daily.usd - (await spent_today(tx)).usd)
    return min(left, default=None)
