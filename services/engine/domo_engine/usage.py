"""What runs have used. A sum is null unless one of its runs reported that figure."""

from datetime import UTC, datetime, time, timedelta

from sqlalchemy import Date, cast, func, select

from domo_contracts.overview import READ_USAGE, DailyUsage, UsageQuery, UsageReport
from domo_contracts.runs import Usage
from domo_engine.models import ProjectRow, QueueRow, RunRow
from domo_engine.service import Ctx, Engine
from domo_runtime.routes import Routes

routes = Routes[Engine]()

USAGE_SUMS = [func.sum(getattr(RunRow, field)).label(field) for field in Usage.model_fields]


@routes.handle(READ_USAGE)
async def read_usage(ctx: Ctx, query: UsageQuery) -> UsageReport:
    today = datetime.now(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(query.days))]
    day = cast(func.timezone("UTC", RunRow.started_at), Date).label("day")
    rows = await ctx.tx.execute(
        select(day, ProjectRow.name, func.count().label("runs"), *USAGE_SUMS)
        .join_from(RunRow, QueueRow, RunRow.queue_id == QueueRow.id)
        .join(ProjectRow)
        .where(RunRow.started_at >= datetime.combine(days[0], time(), UTC), day <= today)
        .group_by(day, ProjectRow.name)
        .order_by(day, ProjectRow.name)
    )
    items = [
        DailyUsage(day=row.day, project=row.name, runs=row.runs, usage=Usage.model_validate(row, from_attributes=True))
        for row in rows
    ]
    return UsageReport(days=days, items=items)
