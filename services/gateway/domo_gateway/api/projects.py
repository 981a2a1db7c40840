"""Projects."""

from domo_contracts.forges import ForgeReport
from domo_contracts.projects import (
    ADD_PROJECT,
    CHANGE_PROJECT,
    CLEAR_CACHES,
    GET_FORGE_REPORT,
    GET_PROJECT,
    LIST_PROJECTS,
    REMOVE_PROJECT,
    NewProject,
    Project,
    ProjectChange,
)
from domo_contracts.queues import TRY_PROJECT, Queue
from domo_contracts.values import ByName, Name, Nothing, Page
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("projects", OperatorRoute)


@api.route("POST", "/projects", ADD_PROJECT, status=201)
async def add_project(ask: Ask, body: NewProject) -> Project:
    return await ask(ADD_PROJECT, body)


@api.route("GET", "/projects", LIST_PROJECTS)
async def list_projects(ask: Ask, paging: Paged) -> Page[Project]:
    return await ask(LIST_PROJECTS, paging)


@api.route("GET", "/projects/{name}", GET_PROJECT)
async def get_project(ask: Ask, name: Name) -> Project:
    return await ask(GET_PROJECT, ByName[Nothing](name=name, body=Nothing()))


@api.route("GET", "/projects/{name}/forge", GET_FORGE_REPORT)
async def get_forge_report(ask: Ask, name: Name) -> ForgeReport:
    return await ask(GET_FORGE_REPORT, ByName[Nothing](name=name, body=Nothing()))


@api.route("POST", "/projects/{name}/trials", TRY_PROJECT, status=201)
async def try_project(ask: Ask, name: Name) -> Queue:
    return await ask(TRY_PROJECT, ByName[Nothing](name=name, body=Nothing()))


@api.route("DELETE", "/projects/{name}/caches", CLEAR_CACHES, status=204)
async def clear_caches(ask: Ask, name: Name) -> None:
    await ask(CLEAR_CACHES, ByName[Nothing](name=name, body=Nothing()))


@api.route("PATCH", "/projects/{name}", CHANGE_PROJECT)
async def change_project(ask: Ask, name: Name, body: ProjectChange) -> Project:
    return await ask(CHANGE_PROJECT, ByName[ProjectChange](name=name, body=body))


@api.route("DELETE", "/projects/{name}", REMOVE_PROJECT, status=204)
async def remove_project(ask: Ask, name: Name) -> None:
    await ask(REMOVE_PROJECT, ByName[Nothing](name=name, body=Nothing()))
