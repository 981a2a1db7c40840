"""A project's documents: reading, history and the editor."""

from fastapi import Response

from domo_contracts.documents import GET_DOCUMENT, LIST_VERSIONS, DocumentQuery, ForDocument, Version
from domo_contracts.errors import NotFound
from domo_contracts.projects import GET_PROJECT
from domo_contracts.values import ByName, Name, Nothing, Paging
from domo_gateway.ui.routing import Show, pages
from domo_runtime.web.routing import Ask, Paged

router = pages()


def _reading(project: str, name: str, version: int | None = None) -> ForDocument[DocumentQuery]:
    return ForDocument[DocumentQuery](project=project, name=name, body=DocumentQuery(version=version))


@router.get("/projects/{project}/documents/{name}")
async def document_page(show: Show, ask: Ask, project: Name, name: Name, version: Version | None = None) -> Response:
    current = await ask(GET_DOCUMENT, _reading(project, name))
    document = current if version is None else await ask(GET_DOCUMENT, _reading(project, name, version))
    return await show("document", project=project, document=document, latest=current.version)


@router.get("/projects/{project}/documents/{name}/history")
async def history(show: Show, ask: Ask, project: Name, name: Name, paging: Paged) -> Response:
    versions = await ask(LIST_VERSIONS, ForDocument[Paging](project=project, name=name, body=paging))
    return await show("document_history", project=project, name=name, versions=versions)


@router.get("/projects/{project}/edit")
async def editor(show: Show, ask: Ask, project: Name, name: Name) -> Response:
    await ask(GET_PROJECT, ByName[Nothing](name=project, body=Nothing()))
    try:
        document = await ask(GET_DOCUMENT, _reading(project, name))
    except NotFound:
        return await show("document_editor", project=project, name=name, text="", version=0)
    return await show("document_editor", project=project, name=name, text=document.text, version=document.version)
