"""A secret's row, and the sealing of its value."""

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from domo_runtime.database import Tx
from domo_vault.keys import Key
from domo_vault.models import SecretRow


async def write_secret(tx: Tx, key: Key, name: str, value: str) -> None:
    values = {"sealed": key.seal(value, _label(name)), "updated_at": func.now()}
    upsert = insert(SecretRow).values(name=name, **values)
    await tx.execute(upsert.on_conflict_do_update(index_elements=[SecretRow.name], set_=values))


def open_secret(row: SecretRow, key: Key) -> str | None:
    return key.open(row.sealed, _label(row.name))


async def reseal_secrets(tx: Tx, old: Key, new: Key) -> None:
    """A damaged secret is left as it is: it must not stand in the way of replacing a leaked passphrase."""
    for row in await tx.scalars(select(SecretRow).with_for_update(of=SecretRow)):
        if (value := open_secret(row, old)) is not None:
            row.sealed = new.seal(value, _label(row.name))


def _label(name: str) -> str:
    return f"secret {name}"
