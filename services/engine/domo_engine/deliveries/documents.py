"""The project's documents, as an agent at work reads and writes them."""

from sqlalchemy.orm import defer

from domo_contracts import assignments as api
from domo_contracts.assignments import Verb
from domo_contracts.documents import Document, DocumentVersion
from domo_contracts.values import ByName, Page, WithToken
from domo_engine.deliveries.callers import admit, work_of
from domo_engine.deliveries.recording import write_documents
from domo_engine.deliveries.redacting import redacted
from domo_engine.documents import store
from domo_engine.models import DocumentRow
from domo_engine.service import Ctx, Engine
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()


@routes.handle(api.AGENT_LIST_DOCUMENTS)
async def list_all(ctx: Ctx, request: WithToken[api.DocumentListing]) -> Page[DocumentVersion]:
    work = await work_of(ctx.tx, await admit(ctx.service, request.token, Verb.DOCUMENTS), request.body.booking)
    query = store.current_documents(work.queue.project).options(defer(DocumentRow.text))
    return await page(ctx.tx, query, DocumentRow.name, request.body, store.version_view)


@routes.handle(api.AGENT_GET_DOCUMENT)
async def read(ctx: Ctx, request: WithToken[ByName[api.AboutWork]]) -> Document:
    work = await work_of(ctx.tx, await admit(ctx.service, request.token, Verb.READ_DOCUMENT), request.body.body.booking)
    row = await store.read_document(ctx.tx, work.queue.project, request.body.name)
    store.mark_seen(work.workspace, {row.name: row.version})
    return store.document_view(row)


@routes.handle(api.AGENT_WRITE_DOCUMENT)
async def write(ctx: Ctx, request: WithToken[ByName[api.AgentEdit]]) -> DocumentVersion:
    caller = await admit(ctx.service, request.token, Verb.WRITE_DOCUMENT)
    edit = await redacted(ctx.service, caller, request.body.body)
    work = await work_of(ctx.tx, caller, edit.booking)
    (row,) = await write_documents(ctx, caller, work, {request.body.name: edit.text})
    return store.version_view(row)
