"""Choosing, trying and changing the passphrase.

Deriving a key is slow, so it happens between transactions. The key is then proved again under the row's lock: a
log-in that overlaps a change either comes first and has its token revoked, or comes second and fails.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict

from sqlalchemy import delete, insert, select, update

from domo_contracts.errors import Forbidden, VaultNotSetUp, WrongPassphrase
from domo_contracts.values import Nothing
from domo_contracts.vault import (
    CHANGE_PASSPHRASE,
    LOG_IN,
    MAKE_TOKEN,
    SET_UP,
    VAULT_STATUS,
    Client,
    IssuedToken,
    LogInRequest,
    NewTokenRequest,
    PassphraseChanged,
    PassphraseChangeRequest,
    SetUpRequest,
    TokenKind,
    VaultStatus,
)
from domo_runtime.database import Tx
from domo_runtime.logs import conceal
from domo_runtime.routes import Context, Routes
from domo_runtime.tokens import digest
from domo_vault import attempts, tokens
from domo_vault.keyring import NOT_SET_UP
from domo_vault.keys import Key, Recipe, derive
from domo_vault.log_ins.store import reseal_log_ins
from domo_vault.models import LockRow, SetupCodeRow
from domo_vault.sealed import reseal_secrets
from domo_vault.service import Vault

routes = Routes[Vault]()

_PROOF = "proof"


@routes.handle(VAULT_STATUS)
async def status(context: Context[Vault], _: Nothing) -> VaultStatus:
    return VaultStatus(state=await context.service.keyring.state(context.tx))


@routes.handle(SET_UP)
async def set_up(context: Context[Vault], request: SetUpRequest) -> IssuedToken:
    vault = context.service
    async with _attempt(vault, request.client) as attempt:
        async with vault.database.begin() as tx:
            if await tx.scalar(select(LockRow.id)):
                raise Forbidden("The vault has a passphrase already. Log in with it.")
            if not await tx.get(SetupCodeRow, digest(request.body.code.strip())):
                raise Forbidden("This set-up code is not valid. Each start prints a new link: use the latest.")
        async with creating(vault, request.body.passphrase) as tx:
            await attempts.forgive(tx, attempt)
            return await tokens.start_session(tx, request.client)


@routes.handle(LOG_IN)
async def log_in(context: Context[Vault], request: LogInRequest) -> IssuedToken:
    vault = context.service
    async with _attempt(vault, request.client) as attempt, opening(vault, request.body.passphrase) as tx:
        await attempts.forgive(tx, attempt)
        return await tokens.start_session(tx, request.client)


@routes.handle(MAKE_TOKEN)
async def make_token(context: Context[Vault], request: NewTokenRequest) -> IssuedToken:
    vault = context.service
    async with _attempt(vault, request.client) as attempt, opening(vault, request.body.passphrase) as tx:
        await attempts.forgive(tx, attempt)
        return await tokens.issue(tx, TokenKind.API, request.body.label)


@routes.handle(CHANGE_PASSPHRASE)
async def change(context: Context[Vault], request: PassphraseChangeRequest) -> Nothing:
    vault = context.service
    async with _attempt(vault, request.client) as attempt:
        old = await _right_key(vault, request.body.old)
        conceal(request.body.new)
        new = await derive(request.body.new, Recipe())
        async with vault.keyring.unlocking(new) as tx:
            _prove(old, await tx.scalar(select(LockRow.proof).with_for_update()))
            await tx.execute(update(LockRow).values(_lock(new)))
            await reseal_secrets(tx, old, new)
            await reseal_log_ins(tx, old, new)
            await tokens.revoke_all(tx)
            await attempts.forgive(tx, attempt)
            tx.emit(PassphraseChanged())
    return Nothing()


@asynccontextmanager
async def creating(vault: Vault, passphrase: str) -> AsyncIterator[Tx]:
    """The transaction that gives the vault its first passphrase."""
    conceal(passphrase)
    key = await derive(passphrase, Recipe())
    async with vault.keyring.unlocking(key) as tx:
        await tx.execute(insert(LockRow).values(_lock(key)))
        await tx.execute(delete(SetupCodeRow))
        yield tx
    vault.setup_code = None


@asynccontextmanager
async def opening(vault: Vault, passphrase: str) -> AsyncIterator[Tx]:
    """A transaction that unlocks the vault, and during which this is its passphrase."""
    key = await _right_key(vault, passphrase)
    async with vault.keyring.unlocking(key) as tx:
        _prove(key, await tx.scalar(select(LockRow.proof).with_for_update(read=True)))
        yield tx


@asynccontextmanager
async def _attempt(vault: Vault, client: Client) -> AsyncIterator[int]:
    async with vault.turn:
        yield await attempts.admit(vault.database, client.address)


async def _right_key(vault: Vault, passphrase: str) -> Key:
    async with vault.database.begin() as tx:
        lock = await tx.scalar(select(LockRow))
    if lock is None:
        raise VaultNotSetUp(NOT_SET_UP)
    key = await derive(passphrase, Recipe(lock.salt, lock.passes, lock.memory_kib, lock.lanes))
    _prove(key, lock.proof)
    # Only a right one: else anyone could blot words of their choice out of the log.
    conceal(passphrase)
    return key


def _prove(key: Key, proof: bytes | None) -> None:
    if proof is None or key.open(proof, _PROOF) is None:
        raise WrongPassphrase("That passphrase does not open the vault. Check it, and try again.")


def _lock(key: Key) -> dict[str, object]:
    public = key.for_backups.public_key().public_bytes_raw()
    return {**asdict(key.recipe), "proof": key.seal("", _PROOF), "backup_key": public}
