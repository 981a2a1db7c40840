"""The work, as the database has it at each scrape. So every engine reports the same numbers."""

from collections import Counter

from sqlalchemy import case, extract, func, select

from domo_contracts.agents import Lane
from domo_contracts.queues import HoldKind, QueueState
from domo_contracts.runs import RunState
from domo_engine.models import LIVE_RUN, InboxRow, QueueRow, RunRow, SandboxRow
from domo_engine.sandboxes.store import PRESENT
from domo_engine.service import Engine
from domo_engine.switches import chosen
from domo_runtime.metrics import sampled_gauge

_QUEUES = sampled_gauge("domo_queues", "Queues.", "state")
_RUNS = sampled_gauge("domo_runs", "Runs that have not ended.", "lane", "state")
_SLOTS = sampled_gauge("domo_slots", "How many runs may be running.", "lane")
_INBOX = sampled_gauge("domo_inbox_items", "Items that wait for the operator.", "kind")
_SILENCE = sampled_gauge("domo_sandbox_silence_seconds", "Since a sandbox was last heard.", "sandbox")
_SANDBOX_RUNS = sampled_gauge("domo_sandbox_runs", "Runs that are running on a sandbox.", "sandbox")


async def sample(engine: Engine) -> None:
    states = select(case((QueueRow.holds.any(), QueueState.PAUSED.value), else_=QueueRow.phase).label("state"))
    async with engine.database.begin() as tx:
        await tx.snapshot()
        state = states.subquery().c.state
        queues = dict((await tx.execute(select(state, func.count()).group_by(state))).all())
        runs = (await tx.execute(select(RunRow.lane, RunRow.state, RunRow.sandbox).where(LIVE_RUN))).all()
        slots = (await chosen(tx)).slots
        inbox = Counter(await tx.scalars(select(InboxRow.kind).where(InboxRow.settled_at.is_(None))))
        silences = PRESENT.with_only_columns(SandboxRow.name, extract("epoch", func.now() - SandboxRow.seen_at))
        sandboxes = (await tx.execute(silences)).all()

    for queue_state in QueueState:
        _QUEUES.labels(queue_state).set(queues.get(queue_state, 0))
    for lane, count in slots.items():
        _SLOTS.labels(lane).set(count)
    for lane in Lane:
        for run_state in {*RunState} - {RunState.ENDED}:
            _RUNS.labels(lane, run_state).set(sum((run.lane, run.state) == (lane, run_state) for run in runs))
    for kind in {"proposal", *HoldKind, *inbox} - {HoldKind.OPERATOR}:
        _INBOX.labels(kind).set(inbox[kind])
    for name, silence in sandboxes:
        _SILENCE.labels(name).set(max(0, silence))
        _SANDBOX_RUNS.labels(name).set(sum((run.sandbox, run.state) == (name, RunState.RUNNING) for run in runs))
