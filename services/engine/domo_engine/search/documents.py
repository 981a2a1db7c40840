"""Finding documents by their name and their current text."""

from sqlalchemy import select

from domo_contracts.documents import SEARCH_DOCUMENTS, DocumentHit, DocumentSearch
from domo_contracts.values import Page
from domo_engine.models import DocumentRow, ProjectRow
from domo_engine.projects import named_project
from domo_engine.service import Ctx, Engine
from domo_runtime import words
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_CURSOR = ProjectRow.name + "/" + DocumentRow.name


@routes.handle(SEARCH_DOCUMENTS)
async def search(ctx: Ctx, search: DocumentSearch) -> Page[DocumentHit]:
    query = select(ProjectRow.name, DocumentRow.name, DocumentRow.text).join_from(DocumentRow, ProjectRow)
    query = query.where(
        DocumentRow.current, ProjectRow.removed_at.is_(None), await words.matches(ctx.tx, DocumentRow.words, search.q)
    )
    if search.project:
        query = query.where(ProjectRow.id == (await named_project(ctx.tx, search.project)).id)
    if search.after is not None:
        query = query.where(search.after < _CURSOR)
    rows = (await ctx.tx.execute(query.order_by(_CURSOR).limit(search.limit + 1))).all()
    hits = [
        DocumentHit(project=project, name=name, excerpt=words.excerpt(text, search.q))
        for project, name, text in rows[: search.limit]
    ]
    return Page(items=hits, next=f"{hits[-1].project}/{hits[-1].name}" if len(rows) > len(hits) else None)
