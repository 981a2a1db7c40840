"""Codex's device log-in. A sandbox runs it and reports; its row is all that the gateways see of it.

The sandbox learns that one was cancelled, replaced or is over when its next report is refused.
"""

from sqlalchemy import ColumnElement, delete, func, select, update

from domo_contracts.agents import Harness
from domo_contracts.egress import DEVICE_PERMIT, Permit
from domo_contracts.errors import LeaseLost, Unauthorized, Unavailable
from domo_contracts.hosts import Endpoint
from domo_contracts.log_ins import (
    BEGIN_DEVICE_LOG_IN,
    CANCEL_DEVICE_LOG_IN,
    DEVICE_SECONDS,
    REPORT_DEVICE_LOG_IN,
    REPORT_SECONDS,
    RUN_DEVICE_LOG_IN,
    AgentLogIn,
    CodexTokens,
    DeviceOrder,
    DeviceReport,
    DeviceState,
    LogInChanged,
    SignInFailed,
)
from domo_contracts.values import ByName, Nothing, WithToken, gist
from domo_contracts.vault import SecretUse
from domo_runtime.database import Database, Tx, seconds_from_now
from domo_runtime.logs import conceal
from domo_runtime.routes import Context, Routes
from domo_runtime.tokens import digest, new_token
from domo_vault import secrets
from domo_vault.log_ins import agents, store
from domo_vault.models import DeviceLogInRow, LogInRow
from domo_vault.service import Vault

routes = Routes[Vault]()

_OPEN = DeviceLogInRow.state.in_((DeviceState.STARTING, DeviceState.WAITING))
_SILENCE_SECONDS = 45
_EXPIRED = "The code expired before it was approved. Sign in again for a new one."
_SILENT = "The sandbox that ran the log-in stopped. Sign in again for a new code."


@routes.handle(BEGIN_DEVICE_LOG_IN)
async def begin(context: Context[Vault], request: ByName[Nothing]) -> AgentLogIn:
    vault, token = context.service, new_token("device")
    agent = await agents.agent_to_sign_in(vault, request.name, Harness.CODEX)
    async with vault.database.begin() as tx:
        await vault.keyring.key(tx)  # A locked vault could not keep the result.
        await tx.lock(f"device log-in {agent.name}")
        await tx.execute(delete(DeviceLogInRow).filter_by(agent=agent.name))
        tx.add(DeviceLogInRow(agent=agent.name, digest=digest(token), expires_at=seconds_from_now(DEVICE_SECONDS)))
    vault.lapsing.wake()
    ours = DeviceLogInRow.digest == digest(token)
    order = DeviceOrder(command=agent.command, issuer=vault.codex_issuer)
    try:
        code = await vault.bus.call(RUN_DEVICE_LOG_IN, WithToken[DeviceOrder](token=token, body=order))
    except (SignInFailed, Unavailable) as error:
        async with vault.database.begin() as tx:
            await tx.execute(delete(DeviceLogInRow).where(ours))
            tx.emit(LogInChanged(secret=agents.secret_of(agent.name)))
        if isinstance(error, SignInFailed):
            raise
        raise SignInFailed("No sandbox answers, and only a sandbox can run Codex. See `domo doctor`.") from None
    async with vault.database.begin() as tx:
        await _move(tx, ours, state=DeviceState.WAITING, link=code.link, code=code.code)
    return await agents.view(vault, agent.name)


@routes.handle(CANCEL_DEVICE_LOG_IN)
async def cancel(context: Context[Vault], request: ByName[Nothing]) -> AgentLogIn:
    async with context.service.database.begin() as tx:
        await tx.execute(delete(DeviceLogInRow).filter_by(agent=request.name))
        tx.emit(LogInChanged(secret=agents.secret_of(request.name)))
    return await agents.view(context.service, request.name)


@routes.handle(REPORT_DEVICE_LOG_IN)
async def report(context: Context[Vault], request: WithToken[DeviceReport]) -> Nothing:
    vault, said = context.service, request.body
    ours = DeviceLogInRow.digest == digest(request.token)
    heard = update(DeviceLogInRow).where(ours, _OPEN, DeviceLogInRow.expires_at > func.now())
    async with vault.database.begin() as tx:
        device = await tx.scalar(heard.values(heard_at=func.now()).returning(DeviceLogInRow))
        if device is None:
            raise LeaseLost("This device log-in is over.")
        if said.tokens:
            await _keep(vault, tx, device, said.tokens)
    if said.tokens:
        await agents.give_log_in(vault, device.agent, Harness.CODEX)
    if said.state != DeviceState.WAITING:
        async with vault.database.begin() as tx:
            await _end(tx, ours, said.state, _EXPIRED if said.state == DeviceState.EXPIRED else said.detail)
    return Nothing()


@routes.handle(DEVICE_PERMIT)
async def permit(context: Context[Vault], request: WithToken[Nothing]) -> Permit:
    """Its token is also Codex's password at the proxy, where it opens the vendor's log-in server alone."""
    live = select(DeviceLogInRow.id).where(_OPEN, DeviceLogInRow.digest == digest(request.token))
    if await context.tx.scalar(live) is None:
        raise Unauthorized("This device log-in is over.")
    return Permit(server=str(Endpoint.of_url(context.service.codex_issuer)))


async def forgive_outage(tx: Tx) -> None:
    """No sandbox could report while the vault was down."""
    await tx.execute(update(DeviceLogInRow).where(_OPEN).values(heard_at=func.now()))


async def end_lapsed(database: Database) -> float | None:
    async with database.begin() as tx:
        await _end(tx, DeviceLogInRow.expires_at <= func.now(), DeviceState.EXPIRED, _EXPIRED)
        await _end(tx, DeviceLogInRow.heard_at < seconds_from_now(-_SILENCE_SECONDS), DeviceState.FAILED, _SILENT)
        return REPORT_SECONDS if await tx.scalar(select(DeviceLogInRow.id).where(_OPEN).limit(1)) else None


async def _keep(vault: Vault, tx: Tx, device: DeviceLogInRow, tokens: CodexTokens) -> None:
    kept, secret = store.Kept(issuer=vault.codex_issuer, tokens=tokens), agents.secret_of(device.agent)
    conceal(*kept.values())
    key = await vault.keyring.key(tx)
    if await tx.scalar(select(LogInRow.id).filter_by(id=device.id)):
        return  # The report came twice, and its refresh token may be spent by now.
    await secrets.replace(tx, key, secret, tokens.access_token)
    await secrets.reserve_one(tx, secret, SecretUse.AGENT)
    row = LogInRow(secret=secret, id=device.id, sealed=store.sealed(secret, kept, key))
    claims = store.claims(tokens.id_token)
    if isinstance(email := claims.get("email"), str):
        row.account = gist(email)
    match claims.get("https://api.openai.com/auth"):
        case {"chatgpt_plan_type": str(plan)}:
            row.plan = gist(plan)
    tx.add(row)


async def _end(tx: Tx, which: ColumnElement[bool], state: DeviceState, detail: str | None) -> None:
    await _move(tx, which, state=state, detail=detail, link=None, code=None)


async def _move(tx: Tx, which: ColumnElement[bool], **values: object) -> None:
    moved = update(DeviceLogInRow).where(which, _OPEN).values(values).returning(DeviceLogInRow.agent)
    for agent in await tx.scalars(moved):
        tx.emit(LogInChanged(secret=agents.secret_of(agent)))
