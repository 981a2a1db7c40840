"""Fires the jobs that are due.

A job's row is locked while its queue is made and its next time is stored, in one transaction. So each time fires once,
whichever engine gets there and whatever the clock does afterwards; and times that passed in a downtime fire as one.
"""

from datetime import datetime

from sqlalchemy import Select, extract, func, select

from domo_contracts import limits
from domo_contracts.queue_events import QueueAccepted
from domo_contracts.queues import QueueKind, QueueOrigin
from domo_contracts.schedules import times_after
from domo_contracts.values import gist
from domo_engine.models import PRESENT_JOB, UNCLOSED_QUEUE, JobRow, Phase, QueueRow
from domo_engine.projects import named_project
from domo_engine.queues.proposing import add_queue
from domo_engine.queues.settling import settle
from domo_engine.service import Engine
from domo_runtime.database import Tx
from domo_runtime.loops import Loop


def firings(job: int) -> Select[QueueRow]:
    return select(QueueRow).where(QueueRow.job_id == job, QueueRow.kind == QueueKind.CRON)


async def live_firing(tx: Tx, job: JobRow) -> int | None:
    return await tx.scalar(firings(job.id).with_only_columns(QueueRow.id).where(UNCLOSED_QUEUE))


async def schedule_next(tx: Tx, job: JobRow) -> None:
    now: datetime = (await tx.execute(select(func.now()))).scalar_one()
    job.next_at = next(times_after(now, job.schedule, job.timezone), None)


async def fire(tx: Tx, job: JobRow) -> QueueRow:
    project = await named_project(tx, job.project.name, lock=True)
    queue = QueueRow(project=project, kind=QueueKind.CRON, role=job.role, agent=job.agent, job_id=job.id, steps_cap=1)
    queue.title, queue.phase = gist(f"Cron: {job.name}", limits.TITLE_CHARS), Phase.OPEN
    queue.origin, queue.proposed_by = QueueOrigin.CRON, job.author
    await add_queue(tx, queue, [job.command or job.prompt or ""])
    tx.emit(QueueAccepted(queue=queue.id, steps_cap=1))
    await settle(tx, queue)
    return queue


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._database = engine.database
        self.loop = Loop("cron", self.tick, every=60)

    async def tick(self) -> float | None:
        due = select(JobRow).where(*PRESENT_JOB, JobRow.next_at <= func.now()).order_by(JobRow.next_at).limit(1)
        async with self._database.begin() as tx:
            if job := await tx.scalar(due.with_for_update(of=JobRow, key_share=True, skip_locked=True)):
                if not await live_firing(tx, job):
                    await fire(tx, job)
                await schedule_next(tx, job)
                return 0
            wait = await tx.scalar(select(extract("epoch", func.min(JobRow.next_at) - func.now())).where(*PRESENT_JOB))
        # One that is due and locked is another engine's.
        return None if wait is None else max(float(wait), 0.2)
