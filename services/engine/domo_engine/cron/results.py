"""Closes a firing: its result goes into the job's document, and a failure into one proposal."""

from sqlalchemy import func, select

from domo_contracts import limits
from domo_contracts.queues import NewQueue, Outcome, QueueKind, QueueOrigin
from domo_contracts.values import clipped
from domo_engine import prompts
from domo_engine.documents.store import write_document
from domo_engine.models import UNCLOSED_QUEUE, JobRow, Phase, QueueRow, RunRow
from domo_engine.queues.proposing import propose
from domo_engine.queues.settling import close, settle
from domo_engine.queues.store import locked_queue
from domo_runtime.database import Tx

_FINDINGS_CHARS = 40_000


async def standing_proposal(tx: Tx, job: int) -> int | None:
    """One that is still to be done, or that the operator has turned down since the job last passed."""
    of_job = QueueRow.job_id == job
    passed = select(func.max(QueueRow.id)).where(
        of_job, QueueRow.kind == QueueKind.CRON, QueueRow.outcome == Outcome.DONE
    )
    since = await tx.scalar(passed) or 0
    declined = QueueRow.outcome.in_((Outcome.REJECTED, Outcome.CANCELLED)) & (QueueRow.id > since)
    return await tx.scalar(
        select(func.max(QueueRow.id)).where(of_job, QueueRow.kind == QueueKind.WORK, UNCLOSED_QUEUE | declined)
    )


async def finish_firing(tx: Tx, queue: QueueRow, run: RunRow, findings: str, *, passed: bool) -> None:
    job = await tx.get_one(JobRow, queue.job_id)
    findings = clipped(findings, _FINDINGS_CHARS)
    standing = await standing_proposal(tx, job.id)
    await close(tx, queue, Outcome.DONE if passed else Outcome.FAILED)
    if passed and standing:
        proposal = await locked_queue(tx, standing)
        if proposal.phase == Phase.PROPOSED:
            await close(tx, proposal, Outcome.CANCELLED)
            await settle(tx, proposal)
    elif not passed and not standing and not job.removed_at:
        step = prompts.cron_repair_step(job, queue, run, findings)
        new = NewQueue(project=queue.project.name, title=f"Mend the failing job '{job.name}'", steps=[step])
        await propose(tx, new, by=job.author, origin=QueueOrigin.CRON, parent=queue.id, job=job.id)
    # Last, since whoever else locks a project's documents has locked the queue or the project first.
    text = prompts.cron_result(job, queue, run, findings, passed=passed)
    await write_document(
        tx,
        queue.project,
        job.document,
        clipped(text, limits.DOCUMENT_CHARS),
        over=None,
        author=job.author,
        queue=queue.id,
    )
