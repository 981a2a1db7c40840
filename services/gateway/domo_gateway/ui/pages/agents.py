"""The agents' settings."""

from fastapi import Response

from domo_contracts.agents import LIST_AGENTS, Harness
from domo_contracts.projects import LIST_PROJECTS
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/settings/agents")
async def agents(show: Show, ask: Ask, harness: Harness = Harness.CLAUDE) -> Response:
    projects = [project.name for project in await every(ask, LIST_PROJECTS)]
    return await show("settings/agents", agents=await every(ask, LIST_AGENTS), projects=projects, harness=harness)
