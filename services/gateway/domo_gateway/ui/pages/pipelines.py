"""The Observatory: the pipelines with what their audits caught, a new pipeline, and one pipeline."""

import asyncio
from typing import Annotated

from fastapi import Query, Response

from domo_contracts import defects as wording
from domo_contracts.agents import LIST_AGENTS, Agent, Harness
from domo_contracts.inbox import LIST_INBOX, InboxQuery
from domo_contracts.pipelines import GET_SCOREBOARD, LIST_PIPELINES, PipelineQuery, ScoreQuery
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.queues import HoldKind
from domo_contracts.repositories import DiffQuery
from domo_contracts.values import Id
from domo_gateway.api.pipelines import examined, get_pipeline
from domo_gateway.api.queues import diff_of
from domo_gateway.ui import observatory, patches
from domo_gateway.ui.routing import Show, every, pages, read_queue, read_queues
from domo_runtime.web.routing import Ask, Paged, PathId

router = pages()


@router.get("/pipelines")
async def pipeline_list(show: Show, ask: Ask, query: Annotated[PipelineQuery, Query()]) -> Response:
    pipelines = await ask(LIST_PIPELINES, query.model_copy(update={"limit": min(query.limit, 20)}))
    return await show(
        "pipelines/list",
        query=query,
        pipelines=pipelines,
        queues=await read_queues(ask, (each.queue for each in pipelines.items if not each.outcome)),
        scoreboard=await ask(GET_SCOREBOARD, ScoreQuery(project=query.project)),
        projects=await every(ask, LIST_PROJECTS),
        wording=wording,
    )


@router.get("/pipelines/new")
async def new_pipeline(show: Show, ask: Ask, project: str = "") -> Response:
    return await show(
        "pipelines/new",
        chosen=project,
        projects=await every(ask, LIST_PROJECTS),
        players=_players(await every(ask, LIST_AGENTS)),
        wording=wording,
    )


@router.get("/pipelines/{id}")
async def pipeline_page(show: Show, ask: Ask, number: PathId) -> Response:
    pipeline = await get_pipeline(ask, number)
    agents = await every(ask, LIST_AGENTS)
    waiting = (await ask(LIST_INBOX, InboxQuery(queue=number))).items
    return await show(
        "pipelines/page",
        **await observatory.shown(pipeline),
        exported=False,
        queue=await read_queue(ask, number),
        waiting=[item for item in waiting if item.kind != HoldKind.DECISION],
        agents=agents,
        players=_players(agents),
    )


@router.get("/pipelines/{id}/examinations/{examination}")
async def examined_diff(show: Show, ask: Ask, number: PathId, examination: Id, paging: Paged) -> Response:
    pipeline = await get_pipeline(ask, number)
    found = examined(pipeline, examination)
    diff = await diff_of(ask, pipeline.project, number, found.commit, DiffQuery(**dict(paging)))
    hunks = await asyncio.to_thread(patches.hunks, diff.items)
    return await show(
        "pipelines/diff", pipeline=pipeline, examination=found, diff=diff, hunks=hunks, is_large=patches.is_large
    )


def _players(agents: list[Agent]) -> list[str]:
    """Those that can take turns. The first two are the pair that Agora would choose, if it has one."""
    oldest = {agent.harness: agent.name for agent in sorted(agents, key=lambda agent: agent.created_at, reverse=True)}
    usual = [oldest[harness] for harness in (Harness.CLAUDE, Harness.CODEX) if harness in oldest]
    return usual + [agent.name for agent in agents if agent.harness is not Harness.REMOTE and agent.name not in usual]
