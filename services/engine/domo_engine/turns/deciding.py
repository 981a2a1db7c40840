"""How Agora ends a round, or has the operator end it."""

from domo_contracts import turns as api
from domo_contracts.defects import unread_note
from domo_contracts.errors import HeadMoved, InvalidInput, WrongState
from domo_contracts.queues import HoldKind, Outcome, QueueKind, StepOrigin
from domo_contracts.values import Nothing
from domo_engine.models import Phase, QueueRow
from domo_engine.queues import store
from domo_engine.queues.rounds import end_round
from domo_engine.queues.settling import begin_landing, close, settle
from domo_engine.service import Ctx, Engine
from domo_engine.turns.guards import glimpse, kept_work, locked_case, refuse_if_over
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def _require_head(queue: QueueRow, commit: str) -> None:
    """A word on one commit is void once its branch has, or is about to get, another."""
    workspace = queue.branch_at(commit)
    if workspace is None or queue.run_in(workspace) or any(step.unfinished for step in queue.steps_in(workspace)):
        raise HeadMoved(f"Queue {queue.id} has gone on from {commit[:12]}. That needs a new audit.")


async def _unread(tx: Tx, queue: QueueRow) -> str:
    note = unread_note(message.text for message in await store.undelivered_messages(tx, queue))
    return note and f"\n\n{note}"


@routes.handle(api.ASK_OPERATOR)
async def ask_operator(ctx: Ctx, question: api.Question) -> Nothing:
    queue = await locked_case(ctx.tx, question)
    if question.detail is None:
        store.release(ctx.tx, queue, HoldKind.DECISION)
    elif queue.phase == Phase.OPEN:  # A proposal waits for the operator already.
        store.hold(ctx.tx, queue, HoldKind.DECISION, question.detail + await _unread(ctx.tx, queue))
    if question.commit and queue.branch_at(question.commit):
        queue.head = question.commit
    await settle(ctx.tx, queue)
    return Nothing()


@routes.handle(api.RELEASE)
async def release(ctx: Ctx, word: api.Release) -> Nothing:
    queue = await glimpse(ctx.service, word.queue)
    refuse_if_over(queue, word)
    _require_head(queue, word.commit)
    if (await kept_work(ctx.service, queue, word.commit)).tree != word.tree:
        raise HeadMoved(f"Commit {word.commit[:12]} does not have the tree {word.tree[:12]}.")
    queue = await locked_case(ctx.tx, word)
    _require_head(queue, word.commit)
    if queue.kind == QueueKind.PIPELINE and not word.confirmed:
        raise WrongState("A pipeline lands only when a person has decided so.")
    await end_round(ctx.tx, queue)
    queue.head_audited, queue.head_confirmed = True, word.confirmed
    begin_landing(ctx.tx, queue, word.commit)
    await settle(ctx.tx, queue)
    return Nothing()


@routes.handle(api.SEND_BACK)
async def send_back(ctx: Ctx, findings: api.Findings) -> Nothing:
    queue = await locked_case(ctx.tx, findings)
    if queue.kind != QueueKind.WORK:
        raise WrongState("A pipeline's findings are fixed by a turn on its branch.")
    _require_head(queue, findings.commit)
    await store.add_next_step(ctx.tx, queue, findings.prompt, StepOrigin.FINDINGS)
    await settle(ctx.tx, queue)  # A step of its own takes it from the gate.
    return Nothing()


@routes.handle(api.CLOSE_CASE)
async def close_case(ctx: Ctx, closing: api.Closing) -> Nothing:
    if closing.outcome not in (Outcome.REJECTED, Outcome.DONE):
        raise InvalidInput("outcome: Must be 'rejected' or 'done'.")
    queue = await locked_case(ctx.tx, closing)
    await close(ctx.tx, queue, closing.outcome)
    await settle(ctx.tx, queue)
    return Nothing()
