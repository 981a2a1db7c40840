"""The train, and the record of a commit that it landed."""

from typing import Annotated

from fastapi import Query, Response

from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.provenance import pasted_commit
from domo_contracts.train import LIST_LANDINGS, LandingQuery
from domo_contracts.values import Paging
from domo_gateway.api.landings import get_provenance
from domo_gateway.paging import all_pages
from domo_gateway.ui.routing import Show, pages
from domo_runtime.web.routing import Ask

router = pages()

_RECENT = 15


@router.get("/train")
async def train(show: Show, ask: Ask, paging: Annotated[Paging, Query()]) -> Response:
    under_way = [] if paging.after else await all_pages(lambda query: ask(LIST_LANDINGS, query), LandingQuery())
    ended = await ask(LIST_LANDINGS, LandingQuery(ended=True, after=paging.after, limit=_RECENT))
    # One that ended between the two readings is in both.
    gone = {landing.queue for landing in ended.items}
    under_way = [landing for landing in under_way if landing.queue not in gone]
    return await show("train", under_way=sorted(under_way, key=lambda landing: landing.position is None), ended=ended)


@router.get("/why")
async def why(show: Show, ask: Ask, commit: str = "") -> Response:
    if (prefix := pasted_commit(commit)) is None:
        return await show("why_not", commit=commit, detail="A commit's id is 4 to 40 digits and letters from a to f.")
    try:
        return await show("why", record=await get_provenance(ask, prefix))
    except (NotFound, InvalidInput) as error:
        return await show("why_not", commit=prefix, detail=error.detail.removeprefix("commit: "))
