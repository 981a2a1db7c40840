"""Queues as the operator sees them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, func, select

from domo_contracts import queues as api
from domo_contracts.budgets import Spent
from domo_contracts.refused_hosts import RefusedHost
from domo_contracts.runs import Usage
from domo_contracts.values import clipped, fair_share
from domo_engine import prompts
from domo_engine.documents.store import DocumentGaps, document_gaps
from domo_engine.hosts.refusals import refused_in_queues
from domo_engine.models import UNCLOSED_QUEUE, MessageRow, NoteRow, Phase, QueueRow, RunRow, StepRow, WorkspaceRow
from domo_engine.spending import spent_by
from domo_engine.usage import USAGE_SUMS
from domo_runtime.database import Tx

_HISTORY_CHARS = 600_000
"""With the steps to do, which are never cut, a queue of any length then fits in one message of the bus."""
_NOTES_PER_STEP = 20

_IDS = any_(bindparam("ids", type_=ARRAY(BigInteger)))
_USAGE = select(RunRow.queue_id, *USAGE_SUMS).where(RunRow.queue_id == _IDS).group_by(RunRow.queue_id)
_PLACE = func.row_number().over(order_by=(QueueRow.position, QueueRow.id)).label("place")
_RANKED = select(QueueRow.id, _PLACE).where(UNCLOSED_QUEUE).subquery()
_PLACES = select(_RANKED).where(_RANKED.c.id == _IDS)
_NOTES = select(NoteRow).join(StepRow).where(StepRow.queue_id == _IDS).order_by(NoteRow.id)
_MESSAGES = select(MessageRow).where(MessageRow.queue_id == _IDS).order_by(MessageRow.id)
_CHILDREN = select(QueueRow).where(QueueRow.parent == _IDS).order_by(QueueRow.id)


async def queue_view(tx: Tx, queue: QueueRow) -> api.Queue:
    return (await queue_views(tx, [queue]))[0]


async def queue_views(tx: Tx, queues: Sequence[QueueRow]) -> list[api.Queue]:
    ids = [queue.id for queue in queues]
    gaps, these = await document_gaps(tx, queues), {"ids": ids}

    totals = await tx.execute(_USAGE, these)
    usage = {row.queue_id: Usage.model_validate(row, from_attributes=True) for row in totals}
    has_place = any(queue.phase != Phase.CLOSED for queue in queues)
    places = {row.id: row.place for row in await tx.execute(_PLACES, these)} if has_place else {}

    notes: defaultdict[int, list[NoteRow]] = defaultdict(list)
    for note in await tx.scalars(_NOTES, these):
        notes[note.step_id] = [*notes[note.step_id][1 - _NOTES_PER_STEP :], note]
    messages = defaultdict(list)
    for message in await tx.scalars(_MESSAGES, these):
        messages[message.queue_id].append(message)

    children = defaultdict(list)
    for child in (await tx.scalars(_CHILDREN, these)).unique():
        children[child.parent].append(_child_view(child))
    spent, refused = await spent_by(tx, ids), await refused_in_queues(tx, ids)
    now = await tx.scalar(select(func.now())) if any(queue.booking for queue in queues) else None

    def view(queue: QueueRow) -> api.Queue:
        key = queue.id
        around = _Around(
            gaps[key], usage.get(key, Usage()), spent[key], places.get(key), messages[key], children[key], refused[key]
        )
        return _as_of(now, queue, _view(queue, around, notes))

    return [view(queue) for queue in queues]


@dataclass(frozen=True)
class _Around:
    """What other tables know about a queue."""

    gaps: DocumentGaps
    usage: Usage
    spent: Spent
    place: int | None
    messages: list[MessageRow]
    children: list[api.Child]
    refused: list[RefusedHost]


def state_of(queue: QueueRow) -> api.QueueState:
    return api.QueueState.PAUSED if queue.holds else api.QueueState(queue.phase)


def _child_view(child: QueueRow) -> api.Child:
    return api.Child(
        id=child.id,
        title=child.title,
        origin=child.origin,
        state=state_of(child),
        outcome=child.outcome,
        step=child.parent_step,
        suggested_cap=child.suggested_cap,
    )


def _as_of(now: datetime | None, queue: QueueRow, view: api.Queue) -> api.Queue:
    """An expired booking stays in its row until the queue next changes, but its step is free already."""
    booking = queue.booking
    if not (now and booking and booking.lease_until and booking.lease_until <= now):
        return view
    freed = {"state": api.StepState.PENDING, "taken": queue.step(booking.step_id).charged}
    steps = [step.model_copy(update=freed) if step.id == booking.step_id else step for step in view.steps]
    counts = {"steps_used": sum(step.taken for step in steps), "steps_pending": view.steps_pending + 1}
    return view.model_copy(update={"steps": steps, **counts})


def _view(queue: QueueRow, around: _Around, notes: defaultdict[int, list[NoteRow]]) -> api.Queue:
    messages = around.messages
    holds = [api.Hold(kind=kind, detail=queue.holds[kind].detail) for kind in api.HoldKind if kind in queue.holds]
    history = [text for step in queue.steps for text in _history(step, notes[step.id])]
    share = fair_share([*history, *(message.text for message in messages)], _HISTORY_CHARS)
    return api.Queue(
        id=queue.id,
        project=queue.project.name,
        title=queue.title,
        kind=queue.kind,
        task=queue.task,
        with_agora=queue.with_agora,
        role=queue.role.name,
        agent=queue.agent.name if queue.agent else None,
        state=state_of(queue),
        reason=holds[0].kind if holds else None,
        holds=holds,
        outcome=queue.outcome,
        steps_cap=queue.steps_cap,
        steps_used=queue.steps_used,
        steps_pending=0 if queue.phase == Phase.CLOSED else sum(step.to_do for step in queue.steps),
        suggested_cap=queue.suggested_cap,
        after=queue.after,
        parent=queue.parent,
        origin=queue.origin,
        proposed_by=queue.proposed_by,
        children=around.children,
        cron=queue.job_id,
        issue=queue.issue,
        issue_url=queue.issue_url,
        sandbox=queue.workspace.sandbox,
        session_id=queue.workspace.session.id if queue.workspace.session else None,
        head=queue.head,
        landed_commit=queue.landed_commit,
        created_at=queue.created_at,
        closed_at=queue.closed_at,
        position=around.place,
        landing=queue.landing or queue.project.landing,
        landing_status=queue.landing_status,
        progress=prompts.progress(queue, around.gaps),
        usage=around.usage,
        budget=queue.budget,
        spent=around.spent,
        refused=around.refused,
        steps=[_step_view(step, queue.workspace_of(step), notes[step.id], share) for step in queue.steps],
        messages=[
            api.Message(id=message.id, text=clipped(message.text, share), at=message.at, step=message.step)
            for message in messages
        ],
    )


def _is_editable(step: StepRow) -> bool:
    return step.to_do and step.turn is None


def _history(step: StepRow, notes: list[NoteRow]) -> list[str]:
    texts = [note.text for note in notes]
    if not _is_editable(step):
        texts.append(step.prompt)
    if step.report:
        texts += [
            step.report.delivery.brief,
            step.report.delivery.report or "",
            "".join(step.report.delivery.artifacts),
        ]
    return texts


def _step_view(step: StepRow, workspace: WorkspaceRow, notes: list[NoteRow], share: int) -> api.Step:
    delivery = step.report.delivery if step.report else None
    return api.Step(
        id=step.id,
        prompt=step.prompt if _is_editable(step) else clipped(step.prompt, share),
        origin=step.origin,
        title=step.turn.title if step.turn else None,
        agent=workspace.agent.name if workspace.agent else None,
        workspace=workspace.name or None,
        state=step.state,
        taken=step.taken,
        brief=clipped(delivery.brief, share) if delivery else None,
        report=clipped(delivery.report, share) if delivery and delivery.report else None,
        artifacts=_within(delivery.artifacts, share) if delivery else [],
        commit=step.commit,
        review=api.Review(passed=not step.review.reasons, reasons=step.review.reasons) if step.review else None,
        notes=[api.Note(text=clipped(note.text, share), at=note.at) for note in notes],
    )


def _within(paths: list[str], share: int) -> list[str]:
    return [path for path, reach in zip(paths, accumulate(map(len, paths)), strict=True) if reach <= share]
