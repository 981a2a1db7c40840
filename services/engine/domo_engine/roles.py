"""Roles: the lane, the tools and the cage policy of a queue's runs."""

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from domo_contracts import agents as api
from domo_contracts.errors import InvalidInput, NotFound
from domo_contracts.values import ByName, Page, Paging
from domo_engine.models import RoleRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def role_view(role: RoleRow) -> api.Role:
    return api.Role.model_validate(role, from_attributes=True)


async def named_role(tx: Tx, name: str) -> RoleRow:
    role = await tx.get(RoleRow, name)
    if role is None:
        known = await tx.scalars(select(RoleRow.name).order_by(RoleRow.name))
        raise NotFound(f"There is no role '{name}'. The roles are: {', '.join(known)}.")
    return role


@routes.handle(api.SAVE_ROLE)
async def save(ctx: Ctx, request: ByName[api.RoleSettings]) -> api.Role:
    if request.name == api.FREE_ROLE:
        raise InvalidInput(f"name: The role '{api.FREE_ROLE}' has no settings: its agents run elsewhere.")
    sent = request.body.model_dump(mode="json", exclude_unset=True)
    upsert = insert(RoleRow).values(name=request.name, **request.body.model_dump(mode="json"))
    upsert = upsert.on_conflict_do_update(index_elements=[RoleRow.name], set_={"name": request.name, **sent})
    role = role_view((await ctx.tx.scalars(upsert.returning(RoleRow))).one())
    ctx.tx.emit(api.RoleSaved(role=role))
    return role


@routes.handle(api.LIST_ROLES)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Role]:
    return await page(ctx.tx, select(RoleRow), RoleRow.name, paging, role_view)
