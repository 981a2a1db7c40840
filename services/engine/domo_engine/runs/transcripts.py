"""Stores each run's transcript, capped: its head stays, and its tail slides."""

from sqlalchemy import delete, insert, select

from domo_contracts import limits
from domo_contracts.runs import RunState
from domo_contracts.transcripts import (
    APPEND_TRANSCRIPT,
    READ_TRANSCRIPT,
    Chunk,
    TranscriptEntry,
    TranscriptQuery,
    growth_subject,
)
from domo_contracts.values import ById, Nothing, Page
from domo_engine.models import EntryRow, RunRow
from domo_engine.runs.leases import lease_lost
from domo_engine.runs.reading import read_run
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_ROW_CHARS = 100
"""What an entry weighs besides its text, so that a flood of empty lines is capped too."""


@routes.handle(APPEND_TRANSCRIPT)
async def append(ctx: Ctx, chunk: Chunk) -> Nothing:
    async with ctx.service.database.begin() as tx:
        queue = await _store(tx, chunk)
    await ctx.service.bus.signal(growth_subject(queue))
    return Nothing()


async def _store(tx: Tx, chunk: Chunk) -> int:
    run = chunk.lease.run
    # Not the queue's lock: however much a run prints, the operator's calls must not wait for it.
    await tx.lock(f"engine transcript {run}")
    queue = await tx.scalar(select(RunRow.queue_id).filter_by(id=run, epoch=chunk.lease.epoch, state=RunState.RUNNING))
    if queue is None:
        raise lease_lost(chunk.lease)
    newest = select(EntryRow.index, EntryRow.reach).filter_by(run_id=run).order_by(EntryRow.index.desc()).limit(1)
    last, reach = (await tx.execute(newest)).first() or (-1, 0)
    rows = []
    for entry in chunk.entries:
        if entry.index > last:
            last, reach = entry.index, reach + len(entry.text) + _ROW_CHARS
            rows.append({"run_id": run, "reach": reach, **entry.model_dump()})
    if rows:
        await tx.execute(insert(EntryRow), rows)
    if reach > limits.TRANSCRIPT_HEAD_CHARS + limits.TRANSCRIPT_TAIL_CHARS:
        middle = EntryRow.reach.between(limits.TRANSCRIPT_HEAD_CHARS, reach - limits.TRANSCRIPT_TAIL_CHARS)
        await tx.execute(delete(EntryRow).where(EntryRow.run_id == run, middle))
    return queue


@routes.handle(READ_TRANSCRIPT)
async def read(ctx: Ctx, request: ById[TranscriptQuery]) -> Page[TranscriptEntry]:
    def view(row: EntryRow) -> TranscriptEntry:
        return TranscriptEntry.model_validate(row, from_attributes=True)

    run = await read_run(ctx.tx, request.id)
    entries = select(EntryRow).filter_by(run_id=run.id)
    return await page(ctx.tx, entries, EntryRow.index, request.body, view, descending=request.body.newest_first)
