"""The sandboxes that are in service, and how fit each is for more work."""

from sqlalchemy import func, select, update

from domo_contracts.errors import NotFound
from domo_contracts.orders import CLAIM_SECONDS, Identity
from domo_engine.inbox import DISK, open_item, settle_item
from domo_engine.models import RunRow, SandboxRow
from domo_engine.switches import IN_A_CAGE, chosen
from domo_runtime.database import Tx, seconds_from_now

PRESENT = select(SandboxRow).where(~SandboxRow.removed)
ONLINE = SandboxRow.seen_at > seconds_from_now(-3 * CLAIM_SECONDS)
RUNNING = select(func.count()).where(*IN_A_CAGE, RunRow.sandbox == SandboxRow.name).scalar_subquery()


async def seen(tx: Tx, sandbox: Identity, **facts: object) -> SandboxRow | None:
    """None unless this is its current boot. No newer one can join until we commit."""
    noting = update(SandboxRow).filter_by(name=sandbox.name, boot=sandbox.boot).values(seen_at=func.now(), **facts)
    return await tx.scalar(noting.returning(SandboxRow))


async def locked_sandbox(tx: Tx, name: str) -> SandboxRow:
    sandbox = await tx.scalar(PRESENT.where(SandboxRow.name == name).with_for_update(key_share=True))
    if sandbox is None:
        raise NotFound(f"There is no sandbox '{name}'.")
    return sandbox


def has_less_than(sandbox: SandboxRow, mb: int) -> bool:
    return sandbox.free_mb is not None and sandbox.free_mb < mb


async def is_short_of_space(tx: Tx, sandbox: SandboxRow) -> bool:
    return has_less_than(sandbox, (await chosen(tx)).min_free_mb)


async def mind_space(tx: Tx, sandbox: SandboxRow) -> None:
    if await is_short_of_space(tx, sandbox):
        detail = (
            f"It has {sandbox.free_mb:,} MB free, and starts no run below {(await chosen(tx)).min_free_mb:,} MB. "
            "Free some space there, or lower `retention_days` or `min_free_mb`. Work then goes on by itself."
        )
        await open_item(tx, DISK, sandbox.name, detail)
    else:
        await settle_item(tx, DISK, sandbox.name)


async def fit_for_work(tx: Tx) -> dict[str, int]:
    """The sandboxes that could take a new workspace, each with the number of its runs."""
    willing = await tx.execute(PRESENT.add_columns(RUNNING).where(ONLINE, ~SandboxRow.draining))
    return {
        sandbox.name: running
        for sandbox, running in willing
        if not sandbox.cage.problem and not await is_short_of_space(tx, sandbox)
    }
