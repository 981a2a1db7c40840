"""A pipeline's facts in the database. Each change commits with the record that follows from it, and with its event."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from domo_agora.course.progress import Progress, progress
from domo_agora.facts import Edit, Facts, Ruling, Standing
from domo_agora.models import DecisionRow, PipelineRow, TurnRow
from domo_agora.scores import scoreboard_of
from domo_contracts.pipelines import Decision, Pipeline, PipelineDecided, PipelineMoved, PipelineSummary
from domo_contracts.turns import Case
from domo_runtime.database import Tx


async def change(tx: Tx, case: Case, edits: Sequence[Edit]) -> Progress:
    """Takes in what the engine says of the queue, and then the edits. The pipeline is locked until the commit.

    A closed one is never replayed again, so its record stays as it was, whatever a later version would make of it.
    """
    await tx.lock(f"pipeline {case.queue}")
    before = await _facts(tx, case.queue)
    known = before or Facts(queue=case.queue, created_at=datetime.now(UTC), standing=Standing.of(case))
    facts = known.seeing(case)
    for edit in edits:
        facts = edit(facts)
    if known.standing.outcome and (closed := await record(tx, case.queue)):
        now = Progress(facts, closed.model_copy(update={"proposals": facts.proposals}), [])
    else:
        now = progress(facts)
    if now.facts != before:
        await _save(tx, known, now)
    return now


async def record(tx: Tx, queue: int) -> Pipeline | None:
    found: Pipeline | None = await tx.scalar(select(PipelineRow.record).filter_by(queue=queue))
    return found


async def not_closed(tx: Tx) -> Sequence[int]:
    return (await tx.scalars(select(PipelineRow.queue).where(~PipelineRow.closed))).all()


async def _facts(tx: Tx, queue: int) -> Facts | None:
    facts: Facts | None = await tx.scalar(select(PipelineRow.facts).filter_by(queue=queue))
    if facts is None:
        return None
    turns = await tx.scalars(select(TurnRow).filter_by(queue=queue))
    decisions = await tx.scalars(select(DecisionRow).filter_by(queue=queue).order_by(DecisionRow.number))
    return facts.but(
        turns={row.key: row.taken for row in turns},
        rulings=[
            Ruling(round=row.round, decision=Decision.model_validate(row, from_attributes=True)) for row in decisions
        ],
    )


async def _save(tx: Tx, before: Facts, now: Progress) -> None:
    facts, pipeline, queue = now.facts, now.record, now.facts.queue
    if pipeline != await record(tx, queue):
        tx.emit(PipelineMoved(queue=queue, state=pipeline.state, phase=pipeline.phase, status=pipeline.status))
    values = {
        "project": pipeline.project,
        "closed": pipeline.outcome is not None,
        "facts": facts.but(turns={}, rulings=[]),
        "record": pipeline,
        "summary": PipelineSummary.model_validate(dict(pipeline)),
        "scoreboard": scoreboard_of(pipeline),
    }
    await tx.execute(
        insert(PipelineRow).values(queue=queue, **values).on_conflict_do_update(None, ["queue"], set_=values)
    )
    for key, taken in facts.turns.items():
        if taken != before.turns.get(key):
            await tx.merge(TurnRow(queue=queue, key=key, taken=taken))
    for number, ruling in enumerate(facts.rulings, start=1):
        if number > len(before.rulings):
            fields = ruling.decision.model_dump(exclude={"void"})
            tx.add(DecisionRow(queue=queue, number=number, round=ruling.round, **fields))
            tx.emit(PipelineDecided(queue=queue, decision=ruling.decision))
