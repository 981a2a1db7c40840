"""The operator's calls on documents."""

from sqlalchemy import select
from sqlalchemy.orm import defer

from domo_contracts import documents as api
from domo_contracts.values import ByName, Page, Paging
from domo_engine.documents.store import current_documents, document_view, read_document, version_view, write_document
from domo_engine.models import DocumentRow
from domo_engine.projects import named_project
from domo_engine.service import Ctx, Engine
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(api.WRITE_DOCUMENT)
async def write(ctx: Ctx, request: api.ForDocument[api.DocumentEdit]) -> api.Document:
    project, edit = await named_project(ctx.tx, request.project), request.body
    row = await write_document(ctx.tx, project, request.name, edit.text, over=edit.version, author="operator")
    return document_view(row)


@routes.handle(api.GET_DOCUMENT)
async def get(ctx: Ctx, request: api.ForDocument[api.DocumentQuery]) -> api.Document:
    project = await named_project(ctx.tx, request.project)
    return document_view(await read_document(ctx.tx, project, request.name, request.body.version))


@routes.handle(api.LIST_DOCUMENTS)
async def list_current(ctx: Ctx, request: ByName[Paging]) -> Page[api.DocumentVersion]:
    query = current_documents(await named_project(ctx.tx, request.name)).options(defer(DocumentRow.text))
    return await page(ctx.tx, query, DocumentRow.name, request.body, version_view)


@routes.handle(api.LIST_VERSIONS)
async def list_versions(ctx: Ctx, request: api.ForDocument[Paging]) -> Page[api.DocumentVersion]:
    current = await read_document(ctx.tx, await named_project(ctx.tx, request.project), request.name)
    query = select(DocumentRow).filter_by(project_id=current.project_id, name=current.name)
    query = query.options(defer(DocumentRow.text))
    return await page(ctx.tx, query, DocumentRow.version, request.body, version_view, descending=True)
