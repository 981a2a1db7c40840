"""Projects and their settings."""

from fastapi import Response

from domo_contracts.agents import LIST_AGENTS
from domo_contracts.documents import LIST_DOCUMENTS
from domo_contracts.errors import RateLimited, RepositoryUnusable, VaultLocked
from domo_contracts.projects import GET_FORGE_REPORT, GET_PROJECT, LIST_PROJECTS, ProjectSettings
from domo_contracts.queues import LIST_QUEUES, QueueKind, QueueQuery
from domo_contracts.values import ByName, Name, Nothing, Paging
from domo_contracts.vault import LIST_SECRETS
from domo_gateway.paging import all_pages
from domo_gateway.ui.pages.hosts import read_hosts
from domo_gateway.ui.routing import Show, every, pages
from domo_runtime.web.routing import Ask

router = pages()


@router.get("/projects")
async def project_list(show: Show, ask: Ask) -> Response:
    return await show("projects", projects=await every(ask, LIST_PROJECTS))


# Not `/projects/new`, which could be a project's name.
@router.get("/new-project")
async def new_project(show: Show, ask: Ask) -> Response:
    return await show(
        "project_new",
        project=ProjectSettings(),
        taken=[project.name for project in await every(ask, LIST_PROJECTS)],
        secrets=await every(ask, LIST_SECRETS),
    )


@router.get("/projects/{name}")
async def project_page(show: Show, ask: Ask, name: Name) -> Response:
    project = await ask(GET_PROJECT, ByName[Nothing](name=name, body=Nothing()))
    documents = await all_pages(lambda paging: ask(LIST_DOCUMENTS, ByName[Paging](name=name, body=paging)), Paging())
    written = {document.name for document in documents}
    return await show(
        "project",
        project=project,
        documents=documents,
        hosts=await read_hosts(ask, name),
        unwritten=[wanted for wanted in project.min_docs if wanted not in written],
        queues=await ask(LIST_QUEUES, QueueQuery(project=name, limit=8)),
        trials=(await ask(LIST_QUEUES, QueueQuery(project=name, kind=QueueKind.TRIAL, limit=1))).items,
        agents=await every(ask, LIST_AGENTS),
    )


@router.get("/projects/{name}/settings")
async def project_settings(show: Show, ask: Ask, name: Name) -> Response:
    project = await ask(GET_PROJECT, ByName[Nothing](name=name, body=Nothing()))
    return await show("project_settings", project=project, secrets=await every(ask, LIST_SECRETS))


@router.get("/projects/{name}/forge")
async def project_forge(show: Show, ask: Ask, name: Name, asking: bool = True) -> Response:
    named = ByName[Nothing](name=name, body=Nothing())
    project, report, failure = await ask(GET_PROJECT, named), None, None
    try:
        report = await ask(GET_FORGE_REPORT, named) if asking else None
    except (RepositoryUnusable, RateLimited, VaultLocked) as error:
        failure = error.detail
    return await show("project_forge", project=project, report=report, failure=failure)
