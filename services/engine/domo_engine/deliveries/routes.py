"""The calls that an agent makes through the door."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import defer

from domo_contracts import assignments as api
from domo_contracts import limits
from domo_contracts.documents import Document, DocumentVersion
from domo_contracts.errors import AlreadyDelivered, LimitReached, StaleDocument, Unauthorized
from domo_contracts.queues import NewQueue, StepNoted
from domo_contracts.values import ByName, Nothing, Page, Paging, WithToken, clipped, fair_share
from domo_engine.deliveries.redacting import redacted
from domo_engine.deliveries.reports import record_report
from domo_engine.deliveries.review import document_reasons
from domo_engine.documents import store as documents
from domo_engine.models import DocumentRow, NoteRow, QueueRow, RunRow, StepRow
from domo_engine.queues.proposing import propose
from domo_engine.queues.store import locked_queue, refuse_too_much_text
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes
from domo_runtime.tokens import digest

routes = Routes[Engine]()

_DOCUMENTS_CHARS = 600_000
_BRIEFS_CHARS = 200_000


@dataclass(frozen=True)
class Worker:
    queue: QueueRow
    step: StepRow
    name: str


async def _worker(tx: Tx, token: str) -> Worker:
    """The one gate: an agent reaches its own queue and project, and only while its run lasts."""
    wanted = digest(token)
    if queue_id := await tx.scalar(select(RunRow.queue_id).where(RunRow.token_digest == wanted)):
        queue = await locked_queue(tx, queue_id)
        if queue.run and queue.run.token_digest == wanted and queue.run.agent:
            return Worker(queue, queue.step(queue.run.step_id), queue.run.agent)
    raise Unauthorized("This token belongs to no live run. A worker's token is in DOMO_TOKEN, and dies with its run.")


async def _write(ctx: Ctx, token: str, worker: Worker, texts: dict[str, str]) -> list[DocumentRow]:
    queue, written = worker.queue, []
    for name, text in texts.items():
        seen = queue.seen_documents.get(name, 0)
        try:
            row = await documents.write_document(
                ctx.tx, queue.project, name, text, over=seen, author=worker.name, queue=queue.id
            )
        except StaleDocument as stale:
            # The refusal shows the current text, so it counts as a reading, though the rest is undone.
            await ctx.tx.rollback()
            async with ctx.service.database.begin() as tx:
                documents.mark_seen((await _worker(tx, token)).queue, {name: stale.members["version"]})
            raise
        documents.mark_seen(queue, {name: row.version})
        written.append(row)
    return written


@routes.handle(api.GET_ASSIGNMENT)
async def assignment(ctx: Ctx, request: WithToken[Nothing]) -> api.Assignment:
    worker = await _worker(ctx.tx, request.token)
    queue, project = worker.queue, worker.queue.project
    minimum_first = (DocumentRow.name.not_in(project.min_docs), DocumentRow.name)
    shown, room = [], _DOCUMENTS_CHARS
    for row in await ctx.tx.scalars(documents.current_documents(project).order_by(*minimum_first)):
        if len(row.text) <= room:
            shown.append(row)
            room -= len(row.text)
    documents.mark_seen(queue, {row.name: row.version for row in shown})
    earlier = [(step, step.report.delivery.brief) for step in queue.steps if step.report and step is not worker.step]
    share = fair_share([brief for _, brief in earlier], _BRIEFS_CHARS)
    return api.Assignment(
        step=api.AssignedStep(id=worker.step.id, prompt=worker.step.prompt),
        queue=api.AssignedQueue(
            id=queue.id, title=queue.title, project=project.name, base=project.base, branch=queue.branch
        ),
        briefs=[api.Brief(step=step.id, state=step.state, brief=clipped(brief, share)) for step, brief in earlier],
        steps_left=queue.steps_left,
        later_steps=[step.prompt for step in queue.to_do],
        min_docs=project.min_docs,
        documents={row.name: row.text for row in shown},
    )


@routes.handle(api.DELIVER)
async def deliver(ctx: Ctx, request: WithToken[api.Delivery]) -> api.Receipt:
    delivery = await redacted(ctx.service, request.token, request.body)
    worker = await _worker(ctx.tx, request.token)
    queue, step = worker.queue, worker.step
    report = delivery.model_copy(update={"documents": {}})
    if step.report and step.report.delivery.model_dump() != report.model_dump():
        raise AlreadyDelivered(
            "This step is delivered, and a delivery cannot be changed. Commits and documents still count until "
            "your run ends. Finish those, then end your turn."
        )
    refuse_too_much_text([*(later.prompt for later in queue.to_do), *delivery.next_steps])
    await _write(ctx, request.token, worker, delivery.documents)
    if step.report is None:
        await record_report(ctx.tx, queue, step, report)
    is_last = delivery.status == api.DeliveryStatus.DONE and not queue.to_do and not delivery.next_steps
    warnings = document_reasons(await documents.gaps_of(ctx.tx, queue)) if is_last else []
    then = "Mend what the warnings say, then end your turn" if warnings else "End your turn now"
    return api.Receipt(step=step.id, detail=f"Delivered. {then}: the review follows.", warnings=warnings)


@routes.handle(api.ADD_NOTE)
async def add_note(ctx: Ctx, request: WithToken[api.NewNote]) -> Nothing:
    note = await redacted(ctx.service, request.token, request.body)
    worker = await _worker(ctx.tx, request.token)
    count = await ctx.tx.scalar(select(func.count()).where(NoteRow.step_id == worker.step.id)) or 0
    if count >= limits.NOTES_PER_STEP:
        raise LimitReached(f"A step takes at most {limits.NOTES_PER_STEP} notes. Put the rest into your report.")
    ctx.tx.add(NoteRow(step_id=worker.step.id, text=note.text))
    ctx.tx.emit(StepNoted(queue=worker.queue.id, step=worker.step.id, text=note.text))
    return Nothing()


@routes.handle(api.PROPOSE)
async def propose_queue(ctx: Ctx, request: WithToken[api.Proposal]) -> api.Proposed:
    proposal = await redacted(ctx.service, request.token, request.body)
    worker = await _worker(ctx.tx, request.token)
    parent = worker.queue
    count = await ctx.tx.scalar(select(func.count()).where(QueueRow.parent == parent.id)) or 0
    if count >= limits.PROPOSALS_PER_QUEUE:
        raise LimitReached(f"A queue may propose {limits.PROPOSALS_PER_QUEUE} others. Put the rest into your report.")
    new = NewQueue(project=parent.project.name, role=parent.role.name, agent=worker.name, **proposal.model_dump())
    queue = await propose(ctx.tx, new, by=worker.name, parent=parent.id, parent_step=worker.step.id)
    return api.Proposed(id=queue.id, detail="Proposed. It starts only if the operator accepts it.")


@routes.handle(api.AGENT_LIST_DOCUMENTS)
async def list_documents(ctx: Ctx, request: WithToken[Paging]) -> Page[DocumentVersion]:
    worker = await _worker(ctx.tx, request.token)
    query = documents.current_documents(worker.queue.project).options(defer(DocumentRow.text))
    return await page(ctx.tx, query, DocumentRow.name, request.body, documents.version_view)


@routes.handle(api.AGENT_GET_DOCUMENT)
async def get_document(ctx: Ctx, request: WithToken[ByName[Nothing]]) -> Document:
    worker = await _worker(ctx.tx, request.token)
    row = await documents.read_document(ctx.tx, worker.queue.project, request.body.name)
    documents.mark_seen(worker.queue, {row.name: row.version})
    return documents.document_view(row)


@routes.handle(api.AGENT_WRITE_DOCUMENT)
async def write_document(ctx: Ctx, request: WithToken[ByName[api.AgentEdit]]) -> DocumentVersion:
    edit = await redacted(ctx.service, request.token, request.body.body)
    worker = await _worker(ctx.tx, request.token)
    (row,) = await _write(ctx, request.token, worker, {request.body.name: edit.text})
    return documents.version_view(row)
