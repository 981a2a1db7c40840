"""The engine's side of a landing: what the train should land, the checks that it asks for, and what it reports."""

from sqlalchemy import select

from domo_contracts import landings as api
from domo_contracts.errors import LeaseLost, WrongState
from domo_contracts.landings import Stage
from domo_contracts.queues import HoldKind, Outcome, QueueOrigin, StepState
from domo_contracts.runs import RunKind
from domo_contracts.values import Nothing, clipped, fair_share
from domo_engine.landing_holds import hold_as_needed
from domo_engine.models import UNCLOSED_QUEUE, Phase, QueueRow, RunRow
from domo_engine.projects import project_view
from domo_engine.prompts.repairs import repair_step
from domo_engine.queues import store
from domo_engine.queues.guards import is_pushing
from domo_engine.queues.rounds import owes_audit
from domo_engine.queues.settling import close, send_back, settle
from domo_engine.runs.checks import latest_check, offer_check
from domo_engine.runs.ending import VERDICTS, verdict_of
from domo_engine.service import Ctx, Engine
from domo_engine.switches import chosen
from domo_engine.toolchains import drop_caches
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_BRIEFS_CHARS = 8000


def _is_paused(queue: QueueRow, *, stopped: bool) -> bool:
    # A failure that is not the train's own obstacle is a check that cannot run.
    obstructed = queue.landing_status is not None and queue.landing_status.obstacle is not None
    failed = HoldKind.FAILED in queue.holds and not obstructed
    return failed or HoldKind.OPERATOR in queue.holds or owes_audit(queue) or stopped


async def _landing_queue(tx: Tx, queue_id: int, attempt: int) -> QueueRow:
    queue = await store.locked_queue(tx, queue_id)
    if (queue.phase, queue.attempt) != (Phase.LANDING, attempt):
        raise LeaseLost(f"Attempt {attempt} to land queue {queue_id} is over.")
    return queue


@routes.handle(api.LIST_LANDING_REQUESTS)
async def list_requests(ctx: Ctx, _: Nothing) -> api.LandingRequests:
    await ctx.tx.snapshot()
    query = select(QueueRow).where(UNCLOSED_QUEUE, QueueRow.phase == Phase.LANDING)
    queues = (await ctx.tx.scalars(query.order_by(QueueRow.position, QueueRow.id))).unique().all()
    stopped = bool(queues) and (await chosen(ctx.tx)).stopped
    return api.LandingRequests(items=[_request(queue, stopped=stopped) for queue in queues])


def _briefs(queue: QueueRow) -> list[str]:
    # A refused step's work is in the commit too, and its mending's brief rarely describes it.
    reviewed = (StepState.DONE, StepState.REFUSED)
    steps = queue.steps_in(queue.branch_at(queue.head) or queue.workspace)
    return [step.report.delivery.brief for step in steps if step.report and step.state in reviewed]


def _request(queue: QueueRow, *, stopped: bool) -> api.LandingRequest:
    assert queue.head is not None
    assert queue.landing_status is not None
    briefs = _briefs(queue)
    share = fair_share(briefs, _BRIEFS_CHARS)
    # A resume lifts this hold. If the review is still wanted, the train has to say so again.
    unheard = queue.landing_status.stage == Stage.REVIEWING and HoldKind.REVIEW not in queue.holds
    return api.LandingRequest(
        queue=queue.id,
        attempt=queue.attempt,
        project=project_view(queue.project),
        title=queue.title,
        briefs=[clipped(brief, share) for brief in briefs],
        issue=queue.issue,
        head=queue.head,
        head_audited=queue.head_audited,
        head_confirmed=queue.head_confirmed,
        mode=queue.landing or queue.project.landing,
        confirmed_patch=queue.confirmed_patch,
        waived=queue.waived,
        paused=_is_paused(queue, stopped=stopped),
        retries=queue.retries,
        status=api.LandingStatus() if unheard else queue.landing_status,
    )


@routes.handle(api.LIST_CLOSED)
async def list_closed(ctx: Ctx, asked: api.QueueIds) -> api.ClosedQueues:
    query = select(QueueRow).where(QueueRow.id.in_(asked.items), QueueRow.phase == Phase.CLOSED)
    return api.ClosedQueues(
        items=[
            api.ClosedQueue(queue=queue.id, project=None if queue.project.removed_at else project_view(queue.project))
            for queue in (await ctx.tx.scalars(query)).unique()
        ]
    )


@routes.handle(api.REQUEST_CHECK)
async def request_check(ctx: Ctx, request: api.CheckRequest) -> api.CheckResult:
    tx = ctx.tx
    queue = await _landing_queue(tx, request.queue, request.attempt)
    project = queue.project
    if project.check is None:
        raise LeaseLost(f"Project '{project.name}' no longer has a check.")
    run = await latest_check(tx, queue, request.commit, request.attempt)
    if run and (passed := verdict_of(queue, run)) is not None:
        return api.CheckResult(run=run.id, passed=passed)
    if queue.check and run is not queue.check:
        await store.call_off_runs(tx, queue, [queue.check])
    run = queue.check or await offer_check(tx, queue, request.commit, request.attempt)
    return api.CheckResult(run=run.id, passed=None)


@routes.handle(api.REPORT_LANDING)
async def report(ctx: Ctx, request: api.LandingReport) -> Nothing:
    tx, status = ctx.tx, request.status
    queue = await _landing_queue(tx, request.queue, request.attempt)
    asks_leave = status.stage == Stage.PUSHING and not is_pushing(queue)
    if asks_leave and _is_paused(queue, stopped=(await chosen(tx)).stopped):
        raise WrongState(f"Queue {queue.id} is paused, and must not be pushed.")
    before, queue.landing_status = queue.landing_status, status
    match status.stage:
        case Stage.LANDED:
            queue.landed_commit = status.landed_commit
            await close(tx, queue, Outcome.LANDED)
            if queue.origin == QueueOrigin.REVERT and queue.project.caches:  # What it undoes has had a hand in them.
                await drop_caches(tx, queue.project)
        case Stage.EMPTY:
            await close(tx, queue, Outcome.DONE)
        case Stage.CONFLICT | Stage.REFUSED | Stage.RED | Stage.ALTERED:
            check = select(RunRow).where(RunRow.queue_id == queue.id, RunRow.commit == status.candidate)
            check = check.where(RunRow.kind == RunKind.CHECK, RunRow.cause.in_(VERDICTS)).order_by(RunRow.id.desc())
            await send_back(tx, queue, status.stage, repair_step(queue, request, await tx.scalar(check.limit(1))))
        case _:
            if before and before.batch != status.batch:  # The check of a batch that has broken up is of no use.
                await store.call_off_runs(tx, queue, queue.runs)
            hold_as_needed(tx, queue, status, _briefs(queue), was_obstructed=bool(before and before.obstacle))
    await settle(tx, queue)
    return Nothing()
