"""A spent quota or a refused log-in holds the agent, once, and through it all its queues.

No run of a held agent starts. Its queues show the hold when they are next settled, which the event brings about.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from domo_contracts.agents import AgentHeld, AgentHold, AgentReleased
from domo_contracts.runs import EndCause
from domo_contracts.values import clipped
from domo_engine.inbox import open_item, settle_item
from domo_engine.models import AgentRow
from domo_engine.queues.store import EVENT_CHARS
from domo_runtime.database import Tx

HELD_AGENTS = select(AgentRow).where(AgentRow.hold.is_not(None))
_LATE_RESET = timedelta(minutes=5)


def hold_for(cause: EndCause, detail: str | None, resets_at: datetime | None, now: datetime) -> AgentHold | None:
    detail = clipped(detail or f"The run ended: {cause}.", EVENT_CHARS)
    if cause == EndCause.SIGN_IN:
        remedy = "Its queues go on when you sign it in or change its key, or if you resume it."
        return AgentHold(kind="sign_in", detail=f"{detail}\n\n{remedy}", until=None)
    if cause != EndCause.QUOTA:
        return None
    if resets_at is None:
        remedy = "The vendor named no time for a reset. Resume the agent when it has credit again."
        return AgentHold(kind="quota", detail=f"{detail}\n\n{remedy}", until=None)
    # A reset that has passed and changed nothing must not bring a retry at once, and then another.
    until = (resets_at if resets_at > now else now + _LATE_RESET).astimezone(UTC)
    remedy = f"Its queues go on by themselves at {until:%Y-%m-%d %H:%M} UTC."
    return AgentHold(kind="quota", detail=f"{detail}\n\n{remedy}", until=until)


async def _lock(tx: Tx, agent: AgentRow) -> None:
    await tx.flush()
    await tx.refresh(agent, with_for_update={"key_share": True})


async def hold_agent(tx: Tx, agent: AgentRow, hold: AgentHold) -> None:
    await _lock(tx, agent)
    if agent.hold is None:
        agent.hold = hold
        await open_item(tx, hold.kind, agent.name, hold.detail)
        tx.emit(AgentHeld(agent=agent.name, hold=hold))


async def release_agent(tx: Tx, agent: AgentRow) -> None:
    await _lock(tx, agent)
    if agent.hold is not None:
        await settle_item(tx, agent.hold.kind, agent.name)
        agent.hold = None
        tx.emit(AgentReleased(agent=agent.name))


async def release_users_of(tx: Tx, secret: str) -> None:
    for agent in (await tx.scalars(HELD_AGENTS.order_by(AgentRow.id))).all():
        if secret in agent.secrets.values():
            await release_agent(tx, agent)
