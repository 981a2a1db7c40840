"""The Observatory: the pipelines with what their audits caught, a new pipeline, and one pipeline."""

from typing import Annotated

from fastapi import Query, Response

from domo_contracts import defects as wording
from domo_contracts.agents import LIST_AGENTS, Agent, Harness
from domo_contracts.inbox import LIST_INBOX, InboxQuery
from domo_contracts.pipelines import GET_SCOREBOARD, LIST_PIPELINES, PipelineQuery, ScoreQuery
from domo_contracts.projects import LIST_PROJECTS
from domo_contracts.queues import HoldKind
from domo_gateway.api.pipelines import get_pipeline
from domo_gateway.ui import observatory
from domo_gateway.ui.routing import Show, every, pages, read_queue, read_queues
from domo_runtime.web.routing import Ask, PathId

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


def _players(agents: list[Agent]) -> list[str]:
    """Those that can take turns, with a Claude Code agent and a Codex agent first."""
    usual = [each.name for harness in (Harness.CLAUDE, Harness.CODEX) for each in _of(harness, agents)[:1]]
    return usual + [each.name for each in agents if each.harness is not Harness.REMOTE and each.name not in usual]


def _of(harness: Harness, agents: list[Agent]) -> list[Agent]:
    return [agent for agent in agents if agent.harness is harness]
