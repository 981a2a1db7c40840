"""The key in this process's memory, which is all that tells an unlocked vault from a locked one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import select

from domo_contracts.errors import VaultLocked
from domo_contracts.vault import VaultState, VaultUnlocked
from domo_runtime.database import Database, Tx
from domo_vault.keys import Key
from domo_vault.models import LockRow

NOT_SET_UP = "The vault has no passphrase yet. Choose one with the link that was printed at the start."


class Keyring:
    def __init__(self, database: Database) -> None:
        self._database = database
        # By salt. While a change of passphrase commits, both keys are here and the database says which one counts.
        self._keys: dict[bytes, Key] = {}
        self._announced = False

    async def state(self, tx: Tx) -> VaultState:
        salt = await tx.scalar(select(LockRow.salt))
        if salt is None:
            return VaultState.NEW
        return VaultState.UNLOCKED if salt in self._keys else VaultState.LOCKED

    async def key(self, tx: Tx) -> Key:
        """It stays the vault's key until the transaction ends."""
        salt = await tx.scalar(select(LockRow.salt).with_for_update(read=True))
        if salt is None:
            raise VaultLocked(NOT_SET_UP)
        if salt not in self._keys:
            raise VaultLocked("The vault is locked. Log in to unlock it: `domo login`.")
        return self._keys[salt]

    @asynccontextmanager
    async def unlocking(self, key: Key) -> AsyncIterator[Tx]:
        """A transaction that leaves the vault unlocked with `key`. Its body must prove the key, or raise."""
        async with self._database.begin() as tx:
            yield tx
            # Before the commit, so that whoever hears of it finds the key here.
            self._keys[key.recipe.salt] = key
            if not self._announced:
                tx.emit(VaultUnlocked())
        self._keys = {key.recipe.salt: key}
        self._announced = True
