"""Who is at the door, which verbs they have, and the one gate to the work that they hold."""

from dataclasses import dataclass, field

from sqlalchemy import bindparam, func, or_, select, update

from domo_contracts.agents import Tool
from domo_contracts.assignments import Verb
from domo_contracts.errors import Forbidden, InvalidInput, Unauthorized
from domo_contracts.queues import QueueKind
from domo_engine.bookings import store as bookings
from domo_engine.models import AgentRow, QueueRow, RunRow, StepRow, WorkspaceRow
from domo_engine.queues.store import locked_queue
from domo_engine.service import Engine
from domo_runtime.database import Tx, seconds_from_now
from domo_runtime.tokens import digest

_SEEN_NOTED_SECONDS = 30
_UNSEEN = or_(AgentRow.seen_at.is_(None), AgentRow.seen_at < seconds_from_now(-_SEEN_NOTED_SECONDS))
_BY_TOKEN = select(AgentRow, _UNSEEN.label("unseen")).where(AgentRow.token_digest == bindparam("digest"))

_COMMON = {Verb.ASSIGNMENT, Verb.NOTE, Verb.DOCUMENTS, Verb.READ_DOCUMENT, Verb.WRITE_DOCUMENT, Verb.PROPOSE}
_FREE = frozenset({*_COMMON, Verb.DELIVER, Verb.FREE, Verb.BOOK, Verb.RELEASE})


@dataclass(frozen=True)
class Caller:
    """As it was when its token was looked up. Whatever changes something checks again, under a lock."""

    token: str = field(repr=False)
    agent: AgentRow
    queue: QueueRow | None
    """A caged worker's. None for a free agent."""
    takes_a_turn: bool = False
    """For Agora, whose agents must not hear of each other's work but from it."""

    @property
    def verbs(self) -> frozenset[Verb]:
        if self.queue is None:
            return _FREE
        if self.takes_a_turn:
            return frozenset(_COMMON)
        delivers = {Verb.DELIVER} if self.queue.kind != QueueKind.CONVERSATION else set()
        reads = {Verb.QUEUES, Verb.QUEUE} if Tool.QUEUES in self.queue.role.tools else set()
        return frozenset(_COMMON | delivers | reads)


@dataclass(frozen=True)
class Work:
    """A live run, with its queue locked."""

    queue: QueueRow
    run: RunRow
    step: StepRow

    @property
    def workspace(self) -> WorkspaceRow:
        return self.queue.workspace_of(self.step)


def _unknown() -> Unauthorized:
    return Unauthorized(
        "This token belongs to no live run and to no remote agent. A worker's token is in DOMO_TOKEN, and dies with "
        "its run. A remote agent's lasts until the operator revokes or replaces it."
    )


def is_remote(token: str) -> bool:
    return token.startswith(f"domo_{bookings.TOKEN_KIND}_")


async def _remote_agent(tx: Tx, token: str) -> AgentRow:
    found = (await tx.execute(_BY_TOKEN, {"digest": digest(token)})).first()
    if found is None:
        raise _unknown()
    agent: AgentRow = found[0]
    if found.unseen:
        seen = update(AgentRow).where(AgentRow.id == agent.id, _UNSEEN).values(seen_at=func.now())
        await tx.execute(seen.execution_options(synchronize_session=False))
    return agent


async def identify(engine: Engine, token: str) -> Caller:
    """In a transaction of its own, so that the handler may still call other services."""
    async with engine.database.begin() as tx:
        if is_remote(token):
            return Caller(token, await _remote_agent(tx, token), None)
        of_run = select(RunRow.queue_id).where(RunRow.token_digest == digest(token)).scalar_subquery()
        queue = (await tx.scalars(select(QueueRow).where(QueueRow.id == of_run))).unique().first()
    if queue is None:
        raise _unknown()
    run = _run_with(queue, token)
    if (agent := queue.agent_in(queue.workspace_of(run))) is None:
        raise Unauthorized("A cron job's command has no use of the door: its output is its result.")
    return Caller(token, agent, queue, takes_a_turn=queue.workspace_of(run) is not queue.workspace)


def _run_with(queue: QueueRow, token: str) -> RunRow:
    for run in queue.runs:
        if run.token_digest == digest(token):
            return run
    raise _unknown()


async def admit(engine: Engine, token: str, verb: Verb) -> Caller:
    caller = await identify(engine, token)
    if verb in caller.verbs:
        return caller
    if verb == Verb.DELIVER:
        raise Forbidden("There is no delivery here: your final message is the answer. End your turn with it.")
    raise Forbidden(f"Your role may not use `{verb}`. It has: {', '.join(v for v in Verb if v in caller.verbs)}.")


async def take_turn(tx: Tx, caller: Caller) -> AgentRow:
    """Until the commit, nothing else books or proposes for this agent, or revokes it."""
    await bookings.lock_agent(tx, caller.agent.name)
    agent = await tx.get_one(AgentRow, caller.agent.id, populate_existing=True)
    if caller.queue is None and agent.token_digest != digest(caller.token):
        raise _unknown()
    return agent


async def work_of(tx: Tx, caller: Caller, booking: int | None) -> Work:
    """A worker reaches its own queue while its run lasts, and a free agent one that it has booked."""
    if caller.queue is None:
        queue, run = await bookings.locked_booking(tx, await bookings.named_booking(tx, caller.agent, booking))
        bookings.refuse_if_ended(run)
        return Work(queue, run, queue.step(run.step_id))
    if booking is not None:
        raise InvalidInput("booking: Only a free agent has bookings. Leave it out.")
    queue = await locked_queue(tx, caller.queue.id)
    run = _run_with(queue, caller.token)
    return Work(queue, run, queue.step(run.step_id))
