"""The operator's calls on channels."""

from sqlalchemy import select

from domo_contracts import notifications as api
from domo_contracts.values import Page, Paging
from domo_engine.models import ChannelRow
from domo_engine.service import Ctx, Engine
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def _view(row: ChannelRow) -> api.Channel:
    return api.Channel.model_validate(row, from_attributes=True)


@routes.handle(api.LIST_CHANNELS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Channel]:
    return await page(ctx.tx, select(ChannelRow), ChannelRow.name, paging, _view)
