"""What an order tells the sandbox: where to work, and what to run there."""

from sqlalchemy import select

from domo_contracts.agents import Agent, Harness
from domo_contracts.orders import Checkout, CheckoutMode, CheckTask, StepTask, Terms
from domo_contracts.queues import QueueKind, StepState
from domo_contracts.repositories import candidate_ref, queue_ref, work_ref
from domo_contracts.runs import RunKind
from domo_engine import prompts
from domo_engine.agents import agent_view
from domo_engine.documents.store import current_documents, gaps_of, mark_seen
from domo_engine.models import AgentRow, DocumentRow, MessageRow, QueueRow, RunRow, StepRow
from domo_engine.queues.messages import hand_messages, message_texts
from domo_engine.runs.relaying import issue_stand_in
from domo_engine.runs.sequels import CHARGED
from domo_engine.spending import usd_left
from domo_engine.switches import chosen
from domo_runtime.database import Tx
from domo_runtime.tokens import digest, new_token

_INLINE_DOCUMENT_CHARS = 20_000
_TAKE_MESSAGES = (QueueKind.WORK, QueueKind.PIPELINE)


def checkout_of(queue: QueueRow, run: RunRow) -> Checkout:
    project, workspace, turn = queue.project, queue.workspace_of(run), queue.turn_of(run)
    return Checkout(
        queue=queue.id,
        workspace=workspace.name,
        project_id=project.id,
        project=project.name,
        base=project.base,
        branch=queue.branch,
        head=queue.head_in(workspace),
        mode=workspace.mode,
        commit=turn.commit if turn else None,
        fork=turn.fork if turn else None,
        generation=workspace.generation,
        files=sorted(queue.files_for(run)),
        role_writes=queue.role_in(workspace).writes,
    )


def ref_of(queue: QueueRow, run: RunRow) -> str:
    """The one ref that the run's ticket opens, besides the base."""
    turn = queue.turn_of(run)
    if run.kind == RunKind.CHECK and run.commit:
        return work_ref(queue.id, run.commit) if run.check_attempt is None else candidate_ref(queue.id)
    if turn and turn.commit:
        return work_ref(queue.id, turn.commit)
    return queue_ref(queue.id, queue.workspace_of(run).name)


def setup_of(queue: QueueRow, run: RunRow) -> str | None:
    if run.kind == RunKind.CHECK:
        return run.check_setup
    return None if queue.is_bare(run) else queue.project.setup


def terms_of(queue: QueueRow, run: RunRow) -> Terms:
    """What gets no supplied files gets no caches either, into which `setup` may have copied them."""
    terms = Terms.model_validate(queue.project, from_attributes=True)
    return terms.model_copy(update={"caches": []}) if queue.is_bare(run) else terms


def check_task(queue: QueueRow, run: RunRow) -> CheckTask:
    return CheckTask(commit=run.commit, ref=ref_of(queue, run), command=run.check_command)


async def take_step(tx: Tx, queue: QueueRow, run: RunRow) -> StepTask:
    step, workspace, settings = queue.step(run.step_id), queue.workspace_of(run), await chosen(tx)
    step.state, token = StepState.RUNNING, None if queue.is_bare(step) else new_token("run")
    if workspace.mode != CheckoutMode.THROWAWAY:
        workspace.sandbox = run.sandbox
    if worker := queue.agent_in(workspace):
        agent, prompt = agent_view(worker), await _prompt(tx, queue, step, worker)
        run.agent, run.token_digest = worker.name, digest(token) if token else None
        run.session_id = workspace.session.id if workspace.session else None
    else:  # A cron job's command, whose token opens nothing.
        agent, prompt = _shell(queue, step.prompt), step.prompt
    return StepTask(
        agent=agent,
        prompt=prompt,
        session=workspace.session,
        token=token,
        stand_in=issue_stand_in(run, agent),
        silence_seconds=settings.silence_seconds if worker else settings.step_seconds,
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
    await hand_messages(tx, queue, step)
    # Each of a pipeline's sessions must hear of a message, whichever was the first to.
    its_own = MessageRow.queue_id == queue.id if step.turn else MessageRow.step == step.id
    return await message_texts(tx, its_own, ~MessageRow.in_step_text)


async def _prompt(tx: Tx, queue: QueueRow, step: StepRow, agent: AgentRow) -> str:
    workspace = queue.workspace_of(step)
    if workspace.is_blind:
        return step.prompt
    # A command remembers nothing between runs; and a run that broke off may never have shown its prompt to the model.
    worked = select(RunRow.id).where(RunRow.queue_id == queue.id, RunRow.cause.in_(CHARGED))
    has_worked = workspace.session is not None and bool(
        await tx.scalar(worked.filter_by(workspace_id=workspace.id, session_id=workspace.session.id).limit(1))
    )
    remembers = has_worked and agent.harness != Harness.COMMAND
    seen = workspace.seen_documents if remembers and step.last_cause is None else {}
    minimum = current_documents(queue.project).where(DocumentRow.name.in_(queue.project.min_docs))
    unseen = [row for row in await tx.scalars(minimum.order_by(DocumentRow.name)) if seen.get(row.name) != row.version]
    shown = [row for row in unseen if len(row.text) <= _INLINE_DOCUMENT_CHARS]
    mark_seen(workspace, {row.name: row.version for row in shown})
    return prompts.run_prompt(
        queue,
        step,
        remembers=remembers,
        messages=await _messages_for(tx, queue, step) if queue.kind in _TAKE_MESSAGES else (),
        shown=shown,
        too_long=[row.name for row in unseen if row not in shown],
        gaps=await gaps_of(tx, queue),
    )
