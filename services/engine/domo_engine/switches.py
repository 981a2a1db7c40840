"""The stop switch and the lanes' slots."""

from sqlalchemy import and_, func, select, update

from domo_contracts import settings as api
from domo_contracts.runs import RunState, RunStopping
from domo_contracts.values import Nothing
from domo_engine.models import LIVE_RUN, LaneRow, RunRow, Switches
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

SLOTS_LOCK = "engine slots"
"""Held while a run is started, so that neither two claims nor a claim and the stop switch can cross."""


async def switches(tx: Tx) -> Switches:
    return await tx.get_one(Switches, 1)


async def current_settings(tx: Tx) -> api.Settings:
    running = and_(RunRow.lane == LaneRow.name, LIVE_RUN, RunRow.state == RunState.RUNNING)
    query = select(LaneRow.name, LaneRow.slots, func.count(RunRow.id)).outerjoin(RunRow, running)
    lanes = (await tx.execute(query.group_by(LaneRow.name).order_by(LaneRow.name))).all()
    return api.Settings(
        stopped=(await switches(tx)).stopped,
        slots={lane: slots for lane, slots, _ in lanes},
        running={lane: count for lane, _, count in lanes},
    )


@routes.handle(api.GET_SETTINGS)
async def get(ctx: Ctx, _: Nothing) -> api.Settings:
    return await current_settings(ctx.tx)


@routes.handle(api.CHANGE_SETTINGS)
async def change(ctx: Ctx, changes: api.SettingsChange) -> api.Settings:
    tx = ctx.tx
    await tx.lock(SLOTS_LOCK)
    for lane, slots in changes.slots.items():
        await tx.execute(update(LaneRow).where(LaneRow.name == lane).values(slots=slots))
    if changes.stopped is not None:
        (await switches(tx)).stopped = changes.stopped
    if changes.stopped:
        stop = update(RunRow).where(RunRow.state == RunState.RUNNING, ~RunRow.stopping).values(stopping=True)
        for run, queue in await tx.execute(stop.returning(RunRow.id, RunRow.queue_id)):
            tx.emit(RunStopping(queue=queue, run=run))
    settings = await current_settings(tx)
    tx.emit(api.SettingsChanged(stopped=settings.stopped, slots=settings.slots))
    return settings
