"""A project's documents and their versions."""

from typing import Annotated

from fastapi import Query

from domo_contracts.documents import (
    GET_DOCUMENT,
    LIST_DOCUMENTS,
    LIST_VERSIONS,
    SEARCH_DOCUMENTS,
    WRITE_DOCUMENT,
    Document,
    DocumentEdit,
    DocumentHit,
    DocumentQuery,
    DocumentSearch,
    DocumentVersion,
    ForDocument,
)
from domo_contracts.values import ByName, Name, Page, Paging
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("documents", OperatorRoute)


@api.route("GET", "/projects/{name}/documents", LIST_DOCUMENTS)
async def list_documents(ask: Ask, name: Name, paging: Paged) -> Page[DocumentVersion]:
    return await ask(LIST_DOCUMENTS, ByName[Paging](name=name, body=paging))


@api.route("GET", "/projects/{name}/documents/{doc}", GET_DOCUMENT)
async def get_document(ask: Ask, name: Name, doc: Name, query: Annotated[DocumentQuery, Query()]) -> Document:
    return await ask(GET_DOCUMENT, ForDocument[DocumentQuery](project=name, name=doc, body=query))


@api.route("PUT", "/projects/{name}/documents/{doc}", WRITE_DOCUMENT)
async def write_document(ask: Ask, name: Name, doc: Name, body: DocumentEdit) -> Document:
    return await ask(WRITE_DOCUMENT, ForDocument[DocumentEdit](project=name, name=doc, body=body))


@api.route("GET", "/projects/{name}/documents/{doc}/versions", LIST_VERSIONS)
async def list_versions(ask: Ask, name: Name, doc: Name, paging: Paged) -> Page[DocumentVersion]:
    """Newest first."""
    return await ask(LIST_VERSIONS, ForDocument[Paging](project=name, name=doc, body=paging))


@api.route("GET", "/search/documents", SEARCH_DOCUMENTS)
async def search_documents(ask: Ask, search: Annotated[DocumentSearch, Query()]) -> Page[DocumentHit]:
    """In the names and the current texts."""
    return await ask(SEARCH_DOCUMENTS, search)
