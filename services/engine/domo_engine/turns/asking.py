"""The turns and checks that Agora asks for, and what it reads of their work. Asking again only tells how one went."""

from sqlalchemy import select

from domo_contracts import limits
from domo_contracts import turns as api
from domo_contracts.agents import DEFAULT_ROLE, Harness
from domo_contracts.errors import InvalidInput, LimitReached, WrongState
from domo_contracts.orders import CheckoutMode
from domo_contracts.queues import QueueKind, StepOrigin, StepState
from domo_contracts.runs import RunKind, Usage
from domo_contracts.turns import TurnState, View
from domo_engine.agents import named_agent
from domo_engine.models import Phase, QueueRow, RunRow, StepRow, TurnRow, WorkspaceRow
from domo_engine.queues import store
from domo_engine.queues.settling import settle
from domo_engine.roles import named_role
from domo_engine.runs.checks import latest_check, offer_check
from domo_engine.runs.ending import VERDICTS
from domo_engine.service import Ctx, Engine
from domo_engine.turns.guards import glimpse, kept_work, locked_case, refuse_if_foreign, refuse_if_over
from domo_engine.usage import USAGE_SUMS
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_MODES = {View.BRANCH: CheckoutMode.BRANCH, View.COPY: CheckoutMode.COPY, View.BLIND: CheckoutMode.EXPORT}
_STATES = {
    StepState.RUNNING: TurnState.RUNNING,
    StepState.DONE: TurnState.DONE,
    StepState.CANCELLED: TurnState.CANCELLED,
}


def _keyed(queue: QueueRow, key: str) -> StepRow | None:
    return next((step for step in queue.steps if step.turn and step.turn.key == key), None)


@routes.handle(api.ASK_TURN)
async def ask_turn(ctx: Ctx, asked: api.TurnRequest) -> api.Turn:
    queue = await glimpse(ctx.service, asked.queue)
    refuse_if_over(queue, asked)
    if step := _keyed(queue, asked.key):
        commit = _commit_of(queue, step) if step.state == StepState.DONE else None
        return await _view(ctx.tx, queue, step, await kept_work(ctx.service, queue, commit) if commit else None)

    subject = await kept_work(ctx.service, queue, asked.commit) if asked.commit else None
    queue = await locked_case(ctx.tx, asked)
    step = _keyed(queue, asked.key) or await _add(ctx.tx, queue, asked, subject)
    await settle(ctx.tx, queue)
    # Even if a twin of this request made it long enough ago to be done: that is told only together with its work.
    return api.Turn(key=asked.key, step=step.id, agent=asked.agent, state=TurnState.WAITING)


def _commit_of(queue: QueueRow, step: StepRow) -> str | None:
    assert step.turn is not None
    return step.commit if queue.workspace_of(step).mode == CheckoutMode.BRANCH else step.turn.commit


async def _add(tx: Tx, queue: QueueRow, asked: api.TurnRequest, subject: api.Work | None) -> StepRow:
    _require_leave(queue, asked)
    step = store.new_step(asked.prompt, StepOrigin.TURN)
    step.workspace_id = (await _workspace(tx, queue, asked)).id
    step.turn = TurnRow(
        queue_id=queue.id,
        key=asked.key,
        title=asked.title,
        triage=asked.triage,
        capped=queue.kind == QueueKind.PIPELINE,
        commit=subject.commit if subject else None,
        fork=subject.fork if subject else None,
    )
    await store.arrange_steps(tx, queue, [*queue.steps, step])
    return step


def _require_leave(queue: QueueRow, asked: api.TurnRequest) -> None:
    if (asked.view, asked.commit is None) in ((View.BRANCH, False), (View.BLIND, True)):
        raise InvalidInput("commit: A blind turn needs one, and a turn on a branch takes none.")
    if asked.view == View.BRANCH and (asked.triage or queue.kind != QueueKind.PIPELINE):
        raise WrongState("Only a pipeline's turns write code, and its triage does not.")
    if queue.phase == Phase.PROPOSED and not (asked.triage and queue.triage):
        raise WrongState(f"Queue {queue.id} is only proposed. Nothing runs but triage that the operator asked for.")
    turns = [step.turn for step in queue.steps if step.turn]
    if asked.triage and sum(turn.triage for turn in turns) >= limits.TRIAGE_TURNS:
        raise LimitReached(f"A pipeline has at most {limits.TRIAGE_TURNS} turns of triage.")


async def _workspace(tx: Tx, queue: QueueRow, asked: api.TurnRequest) -> WorkspaceRow:
    """It keeps its agent and its view. So no session that has seen a plan can become a blind one."""
    agent, mode = await named_agent(tx, asked.agent), _MODES[asked.view]
    if agent.harness == Harness.REMOTE:
        raise WrongState(f"'{agent.name}' is a remote agent, and takes no turns.")
    workspace = next((one for one in queue.workspaces if one.name == asked.workspace), None)
    if workspace is None:
        role = await named_role(tx, DEFAULT_ROLE) if queue.is_free else queue.role
        workspace = WorkspaceRow(name=asked.workspace, mode=mode, agent=agent, role=role)
        queue.workspaces.append(workspace)
        await tx.flush()
    elif (workspace.agent_id, workspace.mode) != (agent.id, mode):
        raise WrongState(f"The workspace '{workspace.name}' has another agent or another view. Name a new one.")
    return workspace


async def _view(tx: Tx, queue: QueueRow, step: StepRow, work: api.Work | None) -> api.Turn:
    turn, agent = step.turn, queue.workspace_of(step).agent
    assert turn is not None
    assert agent is not None
    begun = (RunRow.step_id == step.id, RunRow.started_at.is_not(None))
    runs = (await tx.scalars(select(RunRow).where(*begun).order_by(RunRow.id))).all()
    usage = (await tx.execute(select(*USAGE_SUMS).where(*begun))).one()
    text = ""
    if step.report and step.state == StepState.DONE:
        delivery = step.report.delivery
        text = delivery.brief if delivery.report is None else delivery.report
    return api.Turn(
        key=turn.key,
        step=step.id,
        agent=agent.name,
        state=_STATES.get(step.state, TurnState.WAITING),
        text=text,
        work=work,
        tree_read=turn.reading.tree if turn.reading else None,
        withheld=turn.reading.withheld if turn.reading else [],
        problems=turn.problems,
        cause=step.last_cause,
        runs=[run.id for run in runs],
        started_at=runs[0].started_at if runs else None,
        ended_at=runs[-1].ended_at if runs and not step.unfinished else None,
        seconds=sum(run.seconds for run in runs),
        usage=Usage.model_validate(usage, from_attributes=True),
    )


@routes.handle(api.ASK_CHECK)
async def ask_check(ctx: Ctx, asked: api.OfWork) -> api.Check:
    tx, queue = ctx.tx, await glimpse(ctx.service, asked.queue)
    refuse_if_over(queue, asked)
    if not any(run.kind == RunKind.CHECK and run.commit == asked.commit for run in queue.runs):
        await kept_work(ctx.service, queue, asked.commit)
    queue = await locked_case(tx, asked)
    if queue.project.check is None:
        return api.Check(run=None, passed=None)
    run = await latest_check(tx, queue, asked.commit, None)
    if run and run.cause in VERDICTS and run.started_at and run.ended_at:
        output, seconds = run.last_words or run.detail or "", (run.ended_at - run.started_at).total_seconds()
        return api.Check(run=run.id, passed=VERDICTS[run.cause], output=output, seconds=seconds)
    if run is None or run not in queue.runs:
        run = await offer_check(tx, queue, asked.commit, None)
    return api.Check(run=run.id, passed=None)


@routes.handle(api.READ_WORK)
async def read_work(ctx: Ctx, asked: api.OfWork) -> api.Work:
    queue = await glimpse(ctx.service, asked.queue)
    refuse_if_over(queue, asked)
    return await kept_work(ctx.service, queue, asked.commit)


@routes.handle(api.READ_EXCERPTS)
async def read_excerpts(ctx: Ctx, asked: api.SpansRequest) -> api.Excerpts:
    queue = await glimpse(ctx.service, asked.queue)
    refuse_if_foreign(queue, asked.commit)
    return await ctx.service.bus.call(api.READ_SPANS, api.SpansQuery(project_id=queue.project_id, **dict(asked)))
