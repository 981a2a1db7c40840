"""Starts the vault: locked, unless a file holds its passphrase."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import delete

from domo_contracts import limits
from domo_contracts.calls import VAULT
from domo_contracts.errors import WrongPassphrase
from domo_contracts.values import Input
from domo_contracts.vault import NewPassphrase, VaultStarted, VaultState
from domo_runtime.lifecycle import CannotStart
from domo_runtime.loops import Loop
from domo_runtime.stateful import stateful
from domo_runtime.tokens import digest, new_token
from domo_vault import passphrase, secrets, tokens
from domo_vault.keyring import Keyring
from domo_vault.log_ins import agents, device
from domo_vault.log_ins.renewals import Renewals
from domo_vault.models import SetupCodeRow
from domo_vault.service import Vault
from domo_vault.settings import VaultSettings


class _Saved(Input):
    """A passphrase from a file is cleaned up and checked just as one that is typed."""

    passphrase: NewPassphrase


@asynccontextmanager
async def running(settings: VaultSettings) -> AsyncIterator[Vault]:
    async with stateful(VAULT, settings) as parts:
        keyring = Keyring(parts.database)
        lapsing = Loop("device log-ins", partial(device.end_lapsed, parts.database), every=3600)
        issuer = str(settings.codex_issuer).rstrip("/")
        vault = Vault(parts.bus, parts.database, keyring, Renewals(parts.database, keyring), lapsing, issuer)
        async with vault.database.begin() as tx:
            tx.emit(VaultStarted())
            await tx.execute(delete(SetupCodeRow))
            await device.forgive_outage(tx)
            is_new = await vault.keyring.state(tx) is VaultState.NEW
            if is_new and not settings.passphrase_file:
                vault.setup_code = new_token("setup")
                tx.add(SetupCodeRow(digest=digest(vault.setup_code)))
        if settings.passphrase_file:
            await _unlock_from(settings.passphrase_file, vault, is_new=is_new)
        parts.tasks.start(lapsing.run())
        async with vault.renewals.finishing():
            await parts.serve(vault, passphrase.routes, secrets.routes, tokens.routes, agents.routes, device.routes)
            yield vault


async def _unlock_from(file: Path, vault: Vault, *, is_new: bool) -> None:
    unlocking = passphrase.creating if is_new else passphrase.opening
    try:
        async with unlocking(vault, _read_passphrase(file)):
            pass
    except WrongPassphrase:
        raise CannotStart(
            f"The passphrase in {file} is wrong: it does not open the vault. If it was changed, put the new one there."
        ) from None


def _read_passphrase(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CannotStart(f"Cannot read the passphrase file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CannotStart(f"The passphrase file {file} is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise CannotStart(
            f"The passphrase file {file} is empty. "
            f"Put a passphrase of at least {limits.PASSPHRASE_MIN_CHARS} characters in it."
        )
    try:
        return _Saved(passphrase=text).passphrase
    except ValidationError as error:
        raise CannotStart(f"The passphrase in {file} cannot be used. {error.errors()[0]['msg']}.") from None
