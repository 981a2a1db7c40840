"""Secrets: sealed, and released only to the train for a repository, or to a sandbox or egress for a live run."""

from contextlib import suppress

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from domo_contracts.errors import Forbidden, NotFound
from domo_contracts.orders import RUN_SECRET_NAMES
from domo_contracts.relay import ADMIT, READ_UPSTREAM, Upstream
from domo_contracts.values import ByName, Nothing, Page, Paging, WithToken
from domo_contracts.vault import (
    LIST_FINGERPRINTS,
    LIST_SECRETS,
    READ_CREDENTIAL,
    READ_FILES,
    READ_RUN_FILES,
    READ_RUN_SECRETS,
    REDACT,
    REMOVE_SECRET,
    RESERVE_SECRETS,
    SAVE_SECRET,
    FileSecrets,
    Fingerprints,
    Redacted,
    Redaction,
    Reservation,
    RunSecrets,
    Secret,
    SecretRemoved,
    SecretSaved,
    SecretUse,
    SecretValue,
    SuppliedFiles,
)
from domo_runtime.database import Tx
from domo_runtime.fingerprints import fingerprint
from domo_runtime.logs import conceal
from domo_runtime.paging import page
from domo_runtime.redaction import Redactor
from domo_runtime.routes import Context, Routes
from domo_runtime.supplied import secrets_in_prose
from domo_vault.keys import Key
from domo_vault.log_ins.store import tokens_of
from domo_vault.models import LogInRow, ReservationRow, SecretRow
from domo_vault.sealed import open_secret, write_secret
from domo_vault.service import Vault

routes = Routes[Vault]()

_SERVES = {
    SecretUse.REPOSITORY: "a repository's credential",
    SecretUse.AGENT: "an agent's secret",
    SecretUse.FILE: "a supplied file",
}


@routes.handle(SAVE_SECRET)
async def save(context: Context[Vault], request: ByName[SecretValue]) -> Secret:
    await replace(context.tx, await context.service.keyring.key(context.tx), request.name, request.body.value)
    return _view(await _stored(context.tx, request.name))


@routes.handle(REMOVE_SECRET)
async def remove(context: Context[Vault], request: ByName[Nothing]) -> Nothing:
    if not await discard(context.tx, request.name):
        raise NotFound(f"There is no secret '{request.name}'.")
    return Nothing()


@routes.handle(LIST_SECRETS)
async def list_secrets(context: Context[Vault], paging: Paging) -> Page[Secret]:
    return await page(context.tx, select(SecretRow), SecretRow.name, paging, _view)


@routes.handle(RESERVE_SECRETS)
async def reserve(context: Context[Vault], request: Reservation) -> Nothing:
    # In one order, so that two reservations cannot wait for each other.
    for name in sorted(set(request.names)):
        await reserve_one(context.tx, name, request.use)
    return Nothing()


@routes.handle(READ_CREDENTIAL)
async def read_credential(context: Context[Vault], request: ByName[Nothing]) -> SecretValue:
    return SecretValue(value=await _release(context, request.name, SecretUse.REPOSITORY))


@routes.handle(READ_RUN_SECRETS)
async def read_run_secrets(context: Context[Vault], request: WithToken[Nothing]) -> RunSecrets:
    named = await context.service.bus.call(RUN_SECRET_NAMES, request)
    if named.relayed:  # So that a run does not start in vain.
        await _release(context, named.relayed, SecretUse.AGENT)
    return RunSecrets(
        variables={
            variable: await _release(context, name, SecretUse.AGENT) for variable, name in named.variables.items()
        }
    )


@routes.handle(READ_UPSTREAM)
async def read_upstream(context: Context[Vault], request: WithToken[Nothing]) -> Upstream:
    admitted = await context.service.bus.call(ADMIT, request)
    key = await _release(context, admitted.secret, SecretUse.AGENT) if admitted.secret else None
    return Upstream(run=admitted.run, base_url=admitted.base_url, key=key)


@routes.handle(READ_RUN_FILES)
async def read_run_files(context: Context[Vault], request: WithToken[Nothing]) -> SuppliedFiles:
    named = await context.service.bus.call(RUN_SECRET_NAMES, request)
    return await read_files(context, FileSecrets(files=named.files))


@routes.handle(READ_FILES)
async def read_files(context: Context[Vault], request: FileSecrets) -> SuppliedFiles:
    return SuppliedFiles(
        files={path: await _release(context, name, SecretUse.FILE) for path, name in request.files.items()}
    )


@routes.handle(LIST_FINGERPRINTS)
async def list_fingerprints(context: Context[Vault], _: Nothing) -> Fingerprints:
    items = []
    for row in (await context.tx.scalars(select(SecretRow).order_by(SecretRow.name))).all():
        key = await context.service.keyring.key(context.tx)
        values = [open_secret(row, key) or "", *await tokens_of(context.tx, row.name, key)]
        if row.use == SecretUse.REPOSITORY:
            values.append(values[0].partition(":")[2])  # Of `user:token`.
        parts = {part for value in values for part in secrets_in_prose(value)}
        items += [fingerprint(row.name, part) for part in sorted(parts)]
    return Fingerprints(items=items)


@routes.handle(REDACT)
async def redact(context: Context[Vault], request: Redaction) -> Redacted:
    redactor = Redactor()
    for name in request.names:
        with suppress(NotFound):  # Removed since the run began.
            if (await _stored(context.tx, name)).use == SecretUse.FILE:
                redactor.add(*secrets_in_prose(await _release(context, name, SecretUse.FILE)))
            else:
                redactor.add(await _release(context, name, SecretUse.AGENT))
                redactor.add(*await tokens_of(context.tx, name, await context.service.keyring.key(context.tx)))
    return Redacted(texts=[redactor(text) for text in request.texts])


async def replace(tx: Tx, key: Key, name: str, value: str) -> None:
    """If the secret was a log-in, the rest of that goes with its old value."""
    conceal(value)
    await write_secret(tx, key, name, value)
    await tx.execute(delete(LogInRow).filter_by(secret=name))
    tx.emit(SecretSaved(secret=name))


async def discard(tx: Tx, name: str) -> bool:
    found = await tx.scalar(delete(SecretRow).filter_by(name=name).returning(SecretRow.name))
    if found:
        tx.emit(SecretRemoved(secret=name))
    return found is not None


async def reserve_one(tx: Tx, name: str, use: SecretUse) -> None:
    await tx.execute(insert(ReservationRow).values(name=name, use=use).on_conflict_do_nothing())
    await _serving(tx, name, use)


async def _release(context: Context[Vault], name: str, use: SecretUse) -> str:
    key = await context.service.keyring.key(context.tx)
    value = open_secret(await _serving(context.tx, name, use), key)
    if value is None:
        raise NotFound(f"The secret '{name}' was altered in the database and does not open. Store it again.")
    conceal(value)
    return value


async def _serving(tx: Tx, name: str, use: SecretUse) -> SecretRow:
    row = await _stored(tx, name)
    if row.use is None:
        raise Forbidden(f"The secret '{name}' has not been named as {_SERVES[use]}.")
    if row.use != use:
        why = ": what opens a repository must never reach an agent" if SecretUse.REPOSITORY in (row.use, use) else ""
        raise Forbidden(
            f"The secret '{name}' is {_SERVES[SecretUse(row.use)]}, so it cannot be {_SERVES[use]}{why}. "
            "Store a secret of another name."
        )
    return row


async def _stored(tx: Tx, name: str) -> SecretRow:
    row = await tx.get(SecretRow, name)
    if row is None:
        raise NotFound(f"There is no secret '{name}'. Store it first.")
    return row


def _view(row: SecretRow) -> Secret:
    return Secret.model_validate(row, from_attributes=True)
