"""Agents and roles."""

from domo_contracts.agents import (
    ADD_AGENT,
    CHANGE_AGENT,
    GET_AGENT,
    LIST_AGENTS,
    LIST_ROLES,
    REMOVE_AGENT,
    SAVE_ROLE,
    Agent,
    AgentSettings,
    NewAgent,
    Role,
    RoleSettings,
)
from domo_contracts.values import ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("agents", OperatorRoute)


@api.route("POST", "/agents", ADD_AGENT, status=201)
async def add_agent(ask: Ask, body: NewAgent) -> Agent:
    return await ask(ADD_AGENT, body)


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
