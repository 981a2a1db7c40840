"""The settings that the operator changes while the engine runs."""

from sqlalchemy import func, select, update

from domo_contracts import settings as api
from domo_contracts.agents import Lane
from domo_contracts.runs import RunKind, RunState, RunStopping
from domo_contracts.values import Nothing
from domo_engine.models import LIVE_RUN, RunRow, Switches
from domo_engine.service import Ctx, Engine
from domo_engine.spending import spent_today
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_SLOTS_LOCK = "engine slots"
"""Held while a run is started, so that neither two claims nor a claim and the stop switch can cross."""
IN_A_CAGE = (LIVE_RUN, RunRow.state == RunState.RUNNING, RunRow.kind != RunKind.BOOKING)


async def switches(tx: Tx) -> Switches:
    """Read once in a transaction. A session holds its rows weakly, and would read it again for each question."""
    tx.info["switches"] = row = await tx.get_one(Switches, 1)
    return row


async def lock_slots(tx: Tx) -> None:
    await tx.lock(_SLOTS_LOCK)
    if row := tx.info.get("switches"):  # It was read before the wait.
        await tx.refresh(row)


async def chosen(tx: Tx) -> api.SettingsChange:
    return (await switches(tx)).settings


async def running_by_lane(tx: Tx) -> dict[Lane, int]:
    counts = await tx.execute(select(RunRow.lane, func.count()).where(*IN_A_CAGE).group_by(RunRow.lane))
    return dict.fromkeys(api.SettingsChange().slots, 0) | dict(counts.all())


async def current_settings(tx: Tx) -> api.Settings:
    return api.Settings(**dict(await chosen(tx)), running=await running_by_lane(tx), spent_today=await spent_today(tx))


@routes.handle(api.GET_SETTINGS)
async def get(ctx: Ctx, _: Nothing) -> api.Settings:
    return await current_settings(ctx.tx)


@routes.handle(api.CHANGE_SETTINGS)
async def change(ctx: Ctx, changes: api.SettingsChange) -> api.Settings:
    tx, fields = ctx.tx, sorted(changes.model_fields_set)
    await lock_slots(tx)
    row = await switches(tx)
    row.settings = row.settings.model_copy(update={field: getattr(changes, field) for field in fields})
    if changes.stopped:
        stop = update(RunRow).where(*IN_A_CAGE, ~RunRow.stopping).values(stopping=True)
        for run, queue in await tx.execute(stop.returning(RunRow.id, RunRow.queue_id)):
            tx.emit(RunStopping(queue=queue, run=run))
    tx.emit(api.SettingsChanged(stopped=row.settings.stopped, fields=fields))
    return await current_settings(tx)
