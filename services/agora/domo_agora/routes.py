"""The operator's calls."""

from datetime import UTC, datetime
from functools import partial

from sqlalchemy import select

from domo_agora import prompts, store
from domo_agora.casting import cast
from domo_agora.course.program import findings_among
from domo_agora.course.progress import progress
from domo_agora.deciding import decision_on, group_of
from domo_agora.facts import Facts, Ruling
from domo_agora.models import PipelineRow
from domo_agora.scores import summed
from domo_agora.service import Agora
from domo_contracts import limits, turns
from domo_contracts import pipelines as api
from domo_contracts.errors import InvalidInput, NotFound, WrongState
from domo_contracts.queues import NewQueue, Queue, QueueKind
from domo_contracts.values import ById, Nothing, Page, gist
from domo_runtime.paging import page
from domo_runtime.routes import Context, Routes

routes = Routes[Agora]()
Ctx = Context[Agora]


@routes.handle(api.START_PIPELINE)
async def start(ctx: Ctx, request: api.PipelineRequest) -> api.Pipeline:
    agora, triage = ctx.service, request.kind is None
    await cast(agora.bus, request.agents or [])  # Refused now, it leaves no proposal behind.
    new = NewQueue(
        project=request.project, title=request.title, steps=[request.task], kind=QueueKind.PIPELINE, after=request.after
    )
    queue = await agora.bus.call(turns.PROPOSE_PIPELINE, turns.NewPipeline(queue=new, triage=triage), key=ctx.key)
    case = await _case(agora, queue.id)
    edits = partial(Facts.but, wants_triage=triage), partial(_chosen, request)
    return await agora.reconciler.advance(case, *edits)


@routes.handle(api.CHOOSE_PIPELINE)
async def choose(ctx: Ctx, request: ById[api.Choice]) -> api.Pipeline:
    case = await _case(ctx.service, request.id)
    if request.body.agents:
        await cast(ctx.service.bus, request.body.agents)
    return await ctx.service.reconciler.advance(case, partial(_chosen, request.body))


def _chosen(choice: api.Choice, facts: Facts) -> Facts:
    if facts.begun or facts.standing.outcome:
        raise WrongState(f"Pipeline {facts.queue} has begun or closed, so its kind and its agents are fixed.")
    if choice.kind and facts.standing.gate:
        raise InvalidInput(f"kind: Queue {facts.queue} is ordinary work at the audit's gate. Choose only the agents.")
    facts = facts.but(chosen_kind=choice.kind or facts.chosen_kind)
    return facts.but(agents=choice.agents, agents_chosen=True, obstacle=None) if choice.agents else facts


@routes.handle(api.TRIAGE_PIPELINE)
async def triage(ctx: Ctx, request: ById[Nothing]) -> api.Pipeline:
    def triaged(facts: Facts) -> Facts:
        if facts.wants_triage or facts.begun:
            raise WrongState(f"Pipeline {facts.queue} has had its triage, or has begun.")
        return facts.but(wants_triage=True, chosen_kind=None)

    case = await _case(ctx.service, request.id)
    await ctx.service.bus.call(turns.ALLOW_TRIAGE, request)
    return await ctx.service.reconciler.advance(case, triaged)


@routes.handle(api.DECIDE_PIPELINE)
async def decide(ctx: Ctx, request: ById[api.NewDecision]) -> api.Pipeline:
    def decided(facts: Facts) -> Facts:
        if facts.standing.outcome:
            raise WrongState(f"Pipeline {facts.queue} is closed.")
        decision = decision_on(progress(facts).record, request.body, datetime.now(UTC))
        return facts.but(rulings=[*facts.rulings, Ruling(round=facts.standing.round, decision=decision)])

    case = await _case(ctx.service, request.id)
    now = await store.change(ctx.tx, case, [decided])
    ctx.service.reconciler.stir(request.id)  # It waits for the pipeline's lock, and so for this commit.
    return now.record


@routes.handle(api.PROPOSE_FROM_FINDING)
async def propose(ctx: Ctx, request: ById[api.OfFinding]) -> Queue:
    pipeline = await _record(ctx.service, request.id)
    examination, group = group_of(pipeline, request.body.finding)
    if made := pipeline.proposals.get(request.body.finding):
        raise WrongState(f"Finding {request.body.finding} is proposed already, as queue {made}.")
    findings = findings_among([examination], group.findings)
    new = NewQueue(
        project=pipeline.project,
        title=gist(findings[0].claim, limits.TITLE_CHARS),
        steps=[prompts.proposal(pipeline.queue, examination.commit, findings)],
    )
    case = await _case(ctx.service, request.id)
    key = f"finding-{pipeline.queue}-{group.findings[0]}"
    proposal = turns.FindingProposal(parent=pipeline.queue, queue=new)
    queue = await ctx.service.bus.call(turns.PROPOSE_FINDING, proposal, key=key)
    noted = dict.fromkeys(group.findings, queue.id)
    await store.change(ctx.tx, case, [lambda facts: facts.but(proposals=facts.proposals | noted)])
    return queue


@routes.handle(api.GET_PIPELINE)
async def get(ctx: Ctx, request: ById[Nothing]) -> api.Pipeline:
    return await _record(ctx.service, request.id)


@routes.handle(api.LIST_PIPELINES)
async def list_all(ctx: Ctx, query: api.PipelineQuery) -> Page[api.PipelineSummary]:
    rows = select(PipelineRow).filter_by(**query.model_dump(include={"project"}, exclude_none=True))
    return await page(ctx.tx, rows, PipelineRow.queue, query, lambda row: row.summary, descending=True)


@routes.handle(api.GET_SCOREBOARD)
async def scoreboard(ctx: Ctx, query: api.ScoreQuery) -> api.Scoreboard:
    boards = select(PipelineRow.scoreboard).filter_by(**query.model_dump(exclude_none=True))
    return summed(await ctx.tx.scalars(boards.order_by(PipelineRow.queue.desc())))


async def _stored(agora: Agora, queue: int) -> api.Pipeline | None:
    async with agora.database.begin() as tx:
        return await store.record(tx, queue)


async def _record(agora: Agora, queue: int) -> api.Pipeline:
    """The engine may know a pipeline a moment before Agora does."""
    if stored := await _stored(agora, queue):
        return stored
    return await agora.reconciler.advance(await _case(agora, queue))


async def _case(agora: Agora, queue: int) -> turns.Case:
    case = await agora.reconciler.case(queue)
    if not (case.with_agora or case.kind is QueueKind.PIPELINE or await _stored(agora, queue)):
        raise NotFound(f"Queue {queue} is no pipeline, and has not been at the audit's gate.")
    return case
