"""The engine's side of the key relay: a run's stand-in, leave for each call to its model, and its tokens."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import raiseload

from domo_contracts.agents import Agent
from domo_contracts.errors import Unauthorized
from domo_contracts.relay import ADMIT, METER, Admission, BudgetSpent, Metered, route_of
from domo_contracts.values import Nothing, WithToken
from domo_engine.models import QueueRow, RunRow
from domo_engine.service import Ctx, Engine
from domo_engine.spending import over_budget
from domo_engine.switches import chosen
from domo_runtime.routes import Routes
from domo_runtime.tokens import digest, new_token

routes = Routes[Engine]()


def issue_stand_in(run: RunRow, agent: Agent) -> str | None:
    """The run keeps this server and this secret, whatever becomes of its agent."""
    if (route := route_of(agent)) is None:
        return None
    stand_in = new_token("model")
    run.stand_in_digest, run.model_url, run.model_secret = digest(stand_in), route.base_url, route.secret
    return stand_in


@routes.handle(ADMIT)
async def admit(ctx: Ctx, request: WithToken[Nothing]) -> Admission:
    await ctx.tx.snapshot()
    run = await ctx.tx.scalar(select(RunRow).where(RunRow.stand_in_digest == digest(request.token)))
    if run is None or run.model_url is None:
        raise Unauthorized("This stand-in belongs to no live run.")
    # Each call to the model waits for this, so the queue comes without its steps and all else that hangs on it.
    queue = await ctx.tx.get_one(QueueRow, run.queue_id, options=[raiseload("*")])
    if why := await over_budget(ctx.tx, queue, (await chosen(ctx.tx)).daily_budget):
        raise BudgetSpent(why)
    return Admission(run=run.id, base_url=run.model_url, secret=run.model_secret)


@routes.handle(METER)
async def meter(ctx: Ctx, metered: Metered) -> Nothing:
    """Stops nothing: the reply is paid for, and may be the run's last."""
    figures = metered.model_dump(exclude={"run"})
    sums = {name: func.coalesce(getattr(RunRow, name), 0) + count for name, count in figures.items()}
    await ctx.tx.execute(update(RunRow).where(RunRow.id == metered.run).values(sums))
    return Nothing()
