"""What an order tells the sandbox: where to work, and what to run there."""

from sqlalchemy import select

from domo_contracts.agents import Agent, Harness
from domo_contracts.orders import Checkout, CheckoutMode, CheckTask, StepTask
from domo_contracts.queues import QueueKind, StepState
from domo_contracts.repositories import candidate_ref
from domo_engine import prompts
from domo_engine.agents import agent_view
from domo_engine.documents.store import current_documents, gaps_of, mark_seen
from domo_engine.models import DocumentRow, MessageRow, QueueRow, RunRow, StepRow
from domo_engine.queues.store import undelivered_messages
from domo_engine.runs.sequels import CHARGED
from domo_engine.spending import usd_left
from domo_engine.switches import chosen
from domo_runtime.database import Tx
from domo_runtime.tokens import digest, new_token

_INLINE_DOCUMENT_CHARS = 20_000


def checkout_of(queue: QueueRow) -> Checkout:
    project = queue.project
    return Checkout(
        queue=queue.id,
        project_id=project.id,
        project=project.name,
        base=project.base,
        branch=queue.branch,
        head=queue.head,
        mode=queue.mode,
        generation=queue.generation,
        files=sorted(project.files),
        role_writes=queue.role.writes,
    )


def check_task(queue: QueueRow, run: RunRow) -> CheckTask:
    assert run.commit is not None
    assert run.check_command is not None
    return CheckTask(commit=run.commit, ref=candidate_ref(queue.id), command=run.check_command)


async def take_step(tx: Tx, queue: QueueRow, run: RunRow) -> StepTask:
    step, token, settings = queue.step(run.step_id), new_token("run"), await chosen(tx)
    step.state = StepState.RUNNING
    if queue.mode != CheckoutMode.THROWAWAY:
        queue.sandbox = run.sandbox
    if queue.agent:
        agent, prompt = agent_view(queue.agent), await _prompt(tx, queue, step)
        run.agent, run.token_digest = queue.agent.name, digest(token)
        run.session_id = queue.session.id if queue.session else None
    else:  # A cron job's command, whose token opens nothing.
        agent, prompt = _shell(queue, step.prompt), step.prompt
    return StepTask(
        agent=agent,
        prompt=prompt,
        session=queue.session,
        token=token,
        silence_seconds=settings.silence_seconds if queue.agent else settings.step_seconds,
        seconds=max(1, settings.step_seconds - step.seconds),
        usd=await usd_left(tx, queue, settings.daily_budget),
    )


def _shell(queue: QueueRow, command: str) -> Agent:
    return Agent(
        name=queue.proposed_by,
        harness=Harness.COMMAND,
        model=None,
        base_url=None,
        command=["sh", "-c", f"exec 2>&1 </dev/null\n{command}"],
        secrets={},
        created_at=queue.created_at,
    )


async def _messages_for(tx: Tx, queue: QueueRow, step: StepRow) -> list[str]:
    """The operator's messages that reach the agent with this step."""
    for message in await undelivered_messages(tx, queue):
        message.step = step.id
    with_step = select(MessageRow.text).where(MessageRow.step == step.id, ~MessageRow.in_step_text)
    return list(await tx.scalars(with_step.order_by(MessageRow.id)))


async def _prompt(tx: Tx, queue: QueueRow, step: StepRow) -> str:
    assert queue.agent is not None
    # A command remembers nothing between runs; and a run that broke off may never have shown its prompt to the model.
    turns = select(RunRow.id).where(RunRow.queue_id == queue.id, RunRow.cause.in_(CHARGED))
    has_worked = queue.session is not None and bool(
        await tx.scalar(turns.filter_by(session_id=queue.session.id).limit(1))
    )
    remembers = has_worked and queue.agent.harness != Harness.COMMAND
    seen = queue.seen_documents if remembers and step.last_cause is None else {}
    minimum = current_documents(queue.project).where(DocumentRow.name.in_(queue.project.min_docs))
    unseen = [row for row in await tx.scalars(minimum.order_by(DocumentRow.name)) if seen.get(row.name) != row.version]
    shown = [row for row in unseen if len(row.text) <= _INLINE_DOCUMENT_CHARS]
    mark_seen(queue, {row.name: row.version for row in shown})
    return prompts.run_prompt(
        queue,
        step,
        remembers=remembers,
        messages=await _messages_for(tx, queue, step) if queue.kind == QueueKind.WORK else (),
        shown=shown,
        too_long=[row.name for row in unseen if row not in shown],
        gaps=await gaps_of(tx, queue),
    )
