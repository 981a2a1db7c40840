"""An agent's step, through the door: reading it, noting its progress, and delivering it."""

from sqlalchemy import func, select

from domo_contracts import assignments as api
from domo_contracts import limits
from domo_contracts.assignments import Verb
from domo_contracts.errors import AlreadyDelivered, LimitReached
from domo_contracts.queue_events import StepNoted
from domo_contracts.values import Nothing, WithToken, clipped, fair_share
from domo_engine.bookings.delivering import deliver_booking
from domo_engine.deliveries.callers import Work, admit, identify, work_of
from domo_engine.deliveries.recording import is_recorded, record_delivery
from domo_engine.deliveries.redacting import redacted
from domo_engine.deliveries.review import document_reasons
from domo_engine.documents import store as documents
from domo_engine.models import DocumentRow, MessageRow, NoteRow
from domo_engine.queues.messages import hand_messages, message_texts
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_DOCUMENTS_CHARS = 600_000
_BRIEFS_CHARS = 200_000


@routes.handle(api.LIST_VERBS)
async def list_verbs(ctx: Ctx, request: WithToken[Nothing]) -> api.Verbs:
    caller = await identify(ctx.service, request.token)
    return api.Verbs(verbs=[verb for verb in Verb if verb in caller.verbs])


@routes.handle(api.GET_ASSIGNMENT)
async def assignment(ctx: Ctx, request: WithToken[api.AboutWork]) -> api.Assignment:
    work = await work_of(ctx.tx, await admit(ctx.service, request.token, Verb.ASSIGNMENT), request.body.booking)
    queue, project = work.queue, work.queue.project
    steps = [step for step in queue.steps_in(work.workspace) if step is not work.step]
    earlier = [(step, step.report.delivery.brief) for step in steps if step.report]
    is_booking = work.run is queue.booking
    share = fair_share([brief for _, brief in earlier], _BRIEFS_CHARS)
    return api.Assignment(
        step=api.AssignedStep(id=work.step.id, prompt=work.step.prompt),
        queue=api.AssignedQueue(
            id=queue.id,
            title=queue.title,
            project=project.name,
            base=project.base,
            branch=queue.branch,
            setup=project.setup,
            check=project.check,
        ),
        booking=work.run.id if is_booking else None,
        expires_at=work.run.lease_until if is_booking else None,
        briefs=[api.Brief(step=step.id, state=step.state, brief=clipped(brief, share)) for step, brief in earlier],
        messages=await _show_messages(ctx.tx, work),
        steps_left=queue.steps_left,
        later_steps=[step.prompt for step in steps if step.to_do],
        min_docs=project.min_docs,
        documents=await _show_documents(ctx.tx, work),
    )


async def _show_documents(tx: Tx, work: Work) -> dict[str, str]:
    project = work.queue.project
    minimum_first = (DocumentRow.name.not_in(project.min_docs), DocumentRow.name)
    shown, room = [], _DOCUMENTS_CHARS
    for row in await tx.scalars(documents.current_documents(project).order_by(*minimum_first)):
        if len(row.text) <= room:
            shown.append(row)
            room -= len(row.text)
    documents.mark_seen(work.workspace, {row.name: row.version for row in shown})
    return {row.name: row.text for row in shown}


async def _show_messages(tx: Tx, work: Work) -> list[str]:
    """A free agent has no prompt, so this is where a message reaches it. One that is never read becomes a step."""
    if work.run is work.queue.booking:
        await hand_messages(tx, work.queue, work.step)
    return await message_texts(tx, MessageRow.queue_id == work.queue.id, MessageRow.step.is_not(None))


@routes.handle(api.DELIVER)
async def deliver(ctx: Ctx, request: WithToken[api.Delivery]) -> api.Receipt:
    caller = await admit(ctx.service, request.token, Verb.DELIVER)
    delivery = await redacted(ctx.service, caller, request.body)
    if caller.queue is None:
        return await deliver_booking(ctx, caller, delivery)
    work = await work_of(ctx.tx, caller, delivery.booking)
    if work.step.report and not is_recorded(work.step, delivery):
        raise AlreadyDelivered(
            "This step is delivered, and a delivery cannot be changed. Commits and documents still count until "
            "your run ends. Finish those, then end your turn."
        )
    await record_delivery(ctx, caller, work, delivery)
    is_last = delivery.status == api.DeliveryStatus.DONE and not work.queue.to_do and not delivery.next_steps
    warnings = document_reasons(await documents.gaps_of(ctx.tx, work.queue)) if is_last else []
    then = "Mend what the warnings say, then end your turn" if warnings else "End your turn now"
    return api.Receipt(step=work.step.id, detail=f"Delivered. {then}: the review follows.", warnings=warnings)


@routes.handle(api.ADD_NOTE)
async def add_note(ctx: Ctx, request: WithToken[api.NewNote]) -> Nothing:
    caller = await admit(ctx.service, request.token, Verb.NOTE)
    note = await redacted(ctx.service, caller, request.body)
    work = await work_of(ctx.tx, caller, note.booking)
    count = await ctx.tx.scalar(select(func.count()).where(NoteRow.step_id == work.step.id)) or 0
    if count >= limits.NOTES_PER_STEP:
        raise LimitReached(f"A step takes at most {limits.NOTES_PER_STEP} notes. Put the rest into your report.")
    ctx.tx.add(NoteRow(step_id=work.step.id, text=note.text))
    ctx.tx.emit(StepNoted(queue=work.queue.id, step=work.step.id, text=note.text))
    return Nothing()
