"""The operator's verbs on cron jobs. Declaring a job is the acceptance of all its firings."""

from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from domo_contracts import cron as api
from domo_contracts import limits
from domo_contracts.errors import InUse, InvalidInput, LimitReached, NameTaken, NotFound, WrongState
from domo_contracts.queues import Outcome, QueueKind
from domo_contracts.schedules import times_after
from domo_contracts.values import ById, Nothing, Page, Paging
from domo_engine.cron.firing import fire, firings, live_firing, schedule_next
from domo_engine.cron.results import standing_proposal
from domo_engine.documents.store import current_documents, write_document
from domo_engine.models import PRESENT_JOB, DocumentRow, JobRow, QueueRow
from domo_engine.projects import named_project
from domo_engine.queues.casting import cast
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page_of, page_rows
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_JOBS = select(JobRow).where(*PRESENT_JOB)
_NEXT_RUNS = 5
_RESULTS = {None: api.Result.RUNNING, Outcome.DONE: api.Result.PASSED, Outcome.FAILED: api.Result.FAILED}


async def _job(tx: Tx, job_id: int, *, lock: bool = False) -> JobRow:
    if lock:  # Apart from the reading, as a queue's is.
        await tx.execute(select(JobRow.id).where(JobRow.id == job_id).with_for_update(key_share=True))
    job = await tx.scalar(_JOBS.where(JobRow.id == job_id))
    if job is None:
        raise NotFound(f"There is no cron job {job_id}.")
    return job


def _firing_view(queue: QueueRow) -> api.Firing:
    return api.Firing(
        queue=queue.id,
        result=_RESULTS.get(queue.outcome, api.Result.CANCELLED),
        commit=queue.steps[0].commit,
        at=queue.created_at,
        ended_at=queue.closed_at,
    )


async def _view(tx: Tx, job: JobRow) -> api.Job:
    last = await tx.scalar(firings(job.id).order_by(QueueRow.id.desc()).limit(1))
    later = islice(times_after(job.next_at, job.schedule, job.timezone), _NEXT_RUNS - 1) if job.next_at else ()
    return api.Job(
        id=job.id,
        project=job.project.name,
        name=job.name,
        schedule=job.schedule,
        timezone=job.timezone,
        command=job.command,
        prompt=job.prompt,
        agent=job.agent.name if job.agent else None,
        role=job.role.name,
        document=job.document,
        enabled=job.next_at is not None,
        next_runs=[job.next_at, *later] if job.next_at else [],
        last=_firing_view(last) if last else None,
        proposal=await standing_proposal(tx, job.id),
        created_at=job.created_at,
    )


async def _assign(tx: Tx, job: JobRow, task: api.JobSettings) -> None:
    if (task.command is None) == (task.prompt is None):
        raise InvalidInput("command: A job has either a command or a prompt. Give exactly one.")
    if task.command and task.agent:
        raise InvalidInput("agent: A command needs none. Give a prompt for an agent.")
    role, agent = await cast(tx, job.project, QueueKind.CRON, task.role, task.agent)
    if task.prompt and agent is None:
        raise InvalidInput("agent: A prompt needs one. Add one if there is none, or choose one.")
    job.command, job.prompt, job.role, job.agent = task.command, task.prompt, role, agent if task.prompt else None


async def _reserve_document(tx: Tx, job: JobRow) -> None:
    """It is made now, so that no firing can find the project full."""
    name = job.document
    if name in job.project.min_docs:
        raise InvalidInput(f"document: Each result would replace '{name}', which the queues keep. Name another.")
    others = _JOBS.where(JobRow.project_id == job.project_id, JobRow.document == name, JobRow.id != job.id)
    if other := await tx.scalar(others.limit(1)):
        raise InUse(f"The job '{other.name}' writes the document '{name}' already. Name another.")
    if not await tx.scalar(current_documents(job.project).where(DocumentRow.name == name)):
        text = f"# {job.name}\n\nThe cron job has not run yet.\n"
        await write_document(tx, job.project, name, text, over=None, author=job.author)


@routes.handle(api.ADD_JOB)
async def add(ctx: Ctx, new: api.NewJob) -> api.Job:
    tx = ctx.tx
    project = await named_project(tx, new.project, lock=True)
    count = await tx.scalar(select(func.count()).where(*PRESENT_JOB, JobRow.project_id == project.id)) or 0
    if count >= limits.JOBS_PER_PROJECT:
        raise LimitReached(f"A project has at most {limits.JOBS_PER_PROJECT} cron jobs. Remove one first.")
    job = JobRow(project=project, name=new.name, schedule=new.schedule, timezone=new.timezone, next_at=None)
    job.document = new.document or new.name
    await _assign(tx, job, new)
    if new.enabled:
        await schedule_next(tx, job)
    tx.add(job)
    try:
        await tx.flush()
    except IntegrityError:
        raise NameTaken(f"'{new.project}' has a job '{new.name}' already. Choose another name, or change it.") from None
    await _reserve_document(tx, job)
    tx.emit(api.JobSaved(job=job.id))
    return await _view(tx, job)


@routes.handle(api.CHANGE_JOB)
async def change(ctx: Ctx, request: ById[api.JobChange]) -> api.Job:
    tx, changes = ctx.tx, request.body
    job = await _job(tx, request.id, lock=True)
    if not (changes.command or changes.prompt):
        changes = changes.model_copy(update={"command": job.command, "prompt": job.prompt})
    kept_agent = job.agent.name if job.agent and changes.prompt else None
    task = changes.model_copy(update={"agent": changes.agent or kept_agent, "role": changes.role or job.role.name})
    await _assign(tx, job, task)
    if changes.document and changes.document != job.document:
        job.document = changes.document
        await _reserve_document(tx, job)

    timing = (changes.schedule or job.schedule, changes.timezone or job.timezone)
    enabled = changes.enabled if "enabled" in changes.model_fields_set else job.next_at is not None
    if timing != (job.schedule, job.timezone) or not enabled:
        (job.schedule, job.timezone), job.next_at = timing, None
    if enabled and job.next_at is None:
        await schedule_next(tx, job)
    tx.emit(api.JobSaved(job=job.id))
    return await _view(tx, job)


@routes.handle(api.REMOVE_JOB)
async def remove(ctx: Ctx, request: ById[Nothing]) -> Nothing:
    """A firing that is under way goes on to its end."""
    job = await _job(ctx.tx, request.id, lock=True)
    job.removed_at, job.next_at = datetime.now(UTC), None
    ctx.tx.emit(api.JobRemoved(job=job.id))
    return Nothing()


@routes.handle(api.RUN_JOB)
async def run_now(ctx: Ctx, request: ById[Nothing]) -> api.Firing:
    job = await _job(ctx.tx, request.id, lock=True)
    if queue := await live_firing(ctx.tx, job):
        raise WrongState(f"The job '{job.name}' is under way as queue {queue}. Wait for that, or cancel it.")
    return _firing_view(await fire(ctx.tx, job))


@routes.handle(api.GET_JOB)
async def get(ctx: Ctx, request: ById[Nothing]) -> api.Job:
    return await _view(ctx.tx, await _job(ctx.tx, request.id))


@routes.handle(api.LIST_JOBS)
async def list_all(ctx: Ctx, filters: api.JobQuery) -> Page[api.Job]:
    query = _JOBS
    if filters.project:
        query = query.where(JobRow.project_id == (await named_project(ctx.tx, filters.project)).id)
    return page_of(
        [await _view(ctx.tx, job) for job in await page_rows(ctx.tx, query, JobRow.id, filters)], "id", filters
    )


@routes.handle(api.LIST_FIRINGS)
async def history(ctx: Ctx, request: ById[Paging]) -> Page[api.Firing]:
    job = await _job(ctx.tx, request.id)
    rows = await page_rows(ctx.tx, firings(job.id), QueueRow.id, request.body, descending=True)
    return page_of(map(_firing_view, rows), "queue", request.body)
