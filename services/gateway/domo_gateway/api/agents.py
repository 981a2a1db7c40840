"""Agents and roles."""

import shlex

from fastapi import Request

from domo_contracts.agents import (
    ADD_AGENT,
    CHANGE_AGENT,
    GET_AGENT,
    ISSUE_TOKEN,
    LIST_AGENTS,
    LIST_ROLES,
    REMOVE_AGENT,
    RESUME_AGENT,
    REVOKE_AGENT,
    SAVE_ROLE,
    Agent,
    AgentSettings,
    AgentWithToken,
    Harness,
    NewAgent,
    Role,
    RoleSettings,
    TokenWish,
)
from domo_contracts.values import ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.bodies import NoFields
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("agents", OperatorRoute)

_SNIPPET = """\
export DOMO_DOOR={door} DOMO_TOKEN={token}

# Tell any agent: Read {skill}, and take a step from Maggiordomo.
# To give it the same verbs as MCP tools, run one of:
claude mcp add --scope user --transport http domo "$DOMO_DOOR/mcp" --header "Authorization: Bearer $DOMO_TOKEN"
codex mcp add domo --url "$DOMO_DOOR/mcp" --bearer-token-env-var DOMO_TOKEN"""


async def _with_token(request: Request, ask: Ask, name: str, *, replace: bool) -> AgentWithToken:
    issued = await ask(ISSUE_TOKEN, ByName[TokenWish](name=name, body=TokenWish(replace=replace)))
    if issued.token is None:
        return issued
    door = request.app.state.settings.door_url.rstrip("/")
    snippet = _SNIPPET.format(door=shlex.quote(door), token=issued.token, skill=f"{door}/SKILL.md")
    return issued.model_copy(update={"snippet": snippet})


@api.route("POST", "/agents", ADD_AGENT, ISSUE_TOKEN, status=201)
async def add_agent(request: Request, ask: Ask, body: NewAgent) -> AgentWithToken:
    """A remote agent's token is in this reply alone. A repeat with the same `Idempotency-Key` has null instead."""
    agent = await ask(ADD_AGENT, body)
    if agent.harness != Harness.REMOTE:
        return AgentWithToken(**agent.model_dump())
    # A call of its own, since a command's reply is stored.
    return await _with_token(request, ask, agent.name, replace=False)


@api.route("POST", "/agents/{name}/token", ISSUE_TOKEN, status=201)
async def replace_agent_token(request: Request, ask: Ask, name: Name, body: NoFields) -> AgentWithToken:
    """A new token for a remote agent, revoked or not. The old one stops working, and the bookings stay."""
    return await _with_token(request, ask, name, replace=True)


@api.route("DELETE", "/agents/{name}/token", REVOKE_AGENT, status=204)
async def revoke_agent_token(ask: Ask, name: Name) -> None:
    """Shuts a remote agent out, and ends its bookings."""
    await ask(REVOKE_AGENT, ByName[Nothing](name=name, body=Nothing()))


@api.route("POST", "/agents/{name}/resume", RESUME_AGENT)
async def resume_agent(ask: Ask, name: Name, body: NoFields) -> Agent:
    """Lifts its `quota` or `sign_in` hold, so that its queues try again."""
    return await ask(RESUME_AGENT, ByName[Nothing](name=name, body=Nothing()))


@api.route("GET", "/agents", LIST_AGENTS)
async def list_agents(ask: Ask, paging: Paged) -> Page[Agent]:
    return await ask(LIST_AGENTS, paging)


@api.route("GET", "/agents/{name}", GET_AGENT)
async def get_agent(ask: Ask, name: Name) -> Agent:
    return await ask(GET_AGENT, ByName[Nothing](name=name, body=Nothing()))


@api.route("PATCH", "/agents/{name}", CHANGE_AGENT)
async def change_agent(ask: Ask, name: Name, body: AgentSettings) -> Agent:
    return await ask(CHANGE_AGENT, ByName[AgentSettings](name=name, body=body))


@api.route("DELETE", "/agents/{name}", REMOVE_AGENT, status=204)
async def remove_agent(ask: Ask, name: Name) -> None:
    await ask(REMOVE_AGENT, ByName[Nothing](name=name, body=Nothing()))


@api.route("GET", "/roles", LIST_ROLES)
async def list_roles(ask: Ask, paging: Paged) -> Page[Role]:
    return await ask(LIST_ROLES, paging)


@api.route("PUT", "/roles/{name}", SAVE_ROLE)
async def save_role(ask: Ask, name: Name, body: RoleSettings) -> Role:
    """Creates the role, or changes the fields that are sent."""
    return await ask(SAVE_ROLE, ByName[RoleSettings](name=name, body=body))
