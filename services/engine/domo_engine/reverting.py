"""Proposes the undoing of a landing.

The train writes the commit, so the proposal has its one step done and its head already. Once accepted it goes straight
to landing, and its agent runs only if that needs a repair.
"""

from sqlalchemy import func, or_, select

from domo_contracts import limits
from domo_contracts.assignments import Delivery
from domo_contracts.errors import WrongState
from domo_contracts.provenance import REVERT_QUEUE, WRITE_UNDOING, Revert, UndoRequest
from domo_contracts.queues import Outcome, Queue, QueueKind, QueueOrigin, StepState
from domo_contracts.values import ById, gist
from domo_engine.models import Phase, QueueRow, ReportRow
from domo_engine.projects import named_project, project_view
from domo_engine.queues import store
from domo_engine.queues.casting import cast
from domo_engine.queues.proposing import OPERATOR, add_queue
from domo_engine.queues.settling import settle
from domo_engine.queues.views import queue_view
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_NEXT_ID = select(func.nextval(func.pg_get_serial_sequence(QueueRow.__tablename__, "id")))


async def _revertible(tx: Tx, queue_id: int) -> QueueRow:
    queue = await store.read_queue(tx, queue_id)
    if queue.outcome != Outcome.LANDED:
        instead = "" if queue.outcome else " To keep it from landing, cancel it."
        raise WrongState(f"Queue {queue.id} has not landed, so there is nothing to undo.{instead}")
    if queue.project.removed_at:
        raise WrongState(f"The project of queue {queue.id} has been removed.")
    reverts = select(QueueRow.id, QueueRow.outcome).filter_by(parent=queue.id, origin=QueueOrigin.REVERT)
    reverts = reverts.where(or_(QueueRow.outcome.is_(None), QueueRow.outcome == Outcome.LANDED))
    if other := (await tx.execute(reverts)).first():
        done = "has undone it" if other.outcome else "is to undo it"
        raise WrongState(f"Queue {queue.id} needs no other revert: queue {other.id} {done}.")
    return queue


@routes.handle(REVERT_QUEUE)
async def revert(ctx: Ctx, request: ById[Revert]) -> Queue:
    # The train keeps work under its queue's id, and no transaction may wait for git. So the id is drawn beforehand.
    async with ctx.service.database.begin() as tx:
        original = await _revertible(tx, request.id)
        queue_id: int = (await tx.execute(_NEXT_ID)).scalar_one()
    assert original.landed_commit is not None
    title = gist(f"Revert: {original.title}", limits.TITLE_CHARS)
    what = f"queue {original.id}, which landed as {original.landed_commit[:12]}"
    why = f"\n\n{request.body.reason}" if request.body.reason else ""
    brief = f"This undoes {what}.{why}"
    undoing = UndoRequest(
        project=project_view(original.project), landed=original.id, queue=queue_id, message=f"{title}\n\n{brief}\n"
    )
    head = (await ctx.service.bus.call(WRITE_UNDOING, undoing)).commit

    tx = ctx.tx
    project = await named_project(tx, original.project.name, lock=True)  # So two reverts take turns.
    original = await _revertible(tx, request.id)
    # Its author knows the code best, should there be a conflict. A free agent may never come back for one.
    agent = original.agent if original.kind == QueueKind.WORK and not original.is_free else None
    role, agent = await cast(tx, project, QueueKind.WORK, None, agent.name if agent and not agent.removed_at else None)
    queue = QueueRow(id=queue_id, project=project, title=title, kind=QueueKind.WORK, role=role, agent=agent, head=head)
    queue.phase, queue.origin, queue.proposed_by = Phase.PROPOSED, QueueOrigin.REVERT, OPERATOR
    queue.parent = original.id
    await add_queue(tx, queue, [f"Undo {what}. The commit is made, and needs an agent only for a repair.{why}"])
    step = queue.steps[0]
    step.state, step.commit, step.report = StepState.DONE, head, ReportRow(delivery=Delivery(brief=brief))
    await settle(tx, queue)
    return await queue_view(tx, queue)
