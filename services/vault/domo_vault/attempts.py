"""The limit on guessing. It is kept in the database, so a restart does not lift it."""

import math
from datetime import timedelta

from sqlalchemy import delete, extract, func, select, text

from domo_contracts.errors import RateLimited
from domo_runtime.database import Database, Tx
from domo_vault.models import AttemptRow

WINDOW = timedelta(minutes=1)
PER_ADDRESS = 10
OVERALL = 30


async def admit(database: Database, address: str) -> int:
    """Counts an attempt as failed before it is tried, so neither a crash nor a race gives a guess for free."""
    async with database.begin() as tx:
        await tx.execute(text("LOCK TABLE attempts IN EXCLUSIVE MODE"))
        await tx.execute(delete(AttemptRow).where(AttemptRow.at <= func.now() - WINDOW))
        lapses_in = extract("epoch", AttemptRow.at + WINDOW - func.now())
        newest_first = select(lapses_in).order_by(AttemptRow.at.desc()).limit(1)
        waits = [
            await tx.scalar(newest_first.where(AttemptRow.address == address).offset(PER_ADDRESS - 1)),
            await tx.scalar(newest_first.offset(OVERALL - 1)),
        ]
        if seconds := max((math.ceil(wait) for wait in waits if wait), default=0):
            raise RateLimited(f"Too many failed attempts. Try again in {seconds} s.", retry_after=seconds)
        attempt = AttemptRow(address=address)
        tx.add(attempt)
    return attempt.id


async def forgive(tx: Tx, attempt: int) -> None:
    await tx.execute(delete(AttemptRow).where(AttemptRow.id == attempt))
