"""The operator's tokens. They need no key, so they work while the vault is locked."""

import re
from datetime import timedelta

from sqlalchemy import delete, func, select, update

from domo_contracts.errors import NotFound, Unauthorized
from domo_contracts.values import ById, Nothing, Page, Paging, WithToken, gist, storable
from domo_contracts.vault import (
    LIST_TOKENS,
    REVOKE_TOKEN,
    VERIFY_TOKEN,
    Client,
    IssuedToken,
    OperatorToken,
    TokenIssued,
    TokenKind,
    TokenRevoked,
)
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Context, Routes
from domo_runtime.tokens import digest, new_token
from domo_vault.models import TokenRow
from domo_vault.service import Vault

routes = Routes[Vault]()

_USE_NOTED_EVERY = timedelta(minutes=5)
# A User-Agent also names what it descends from, so the first mark that is found counts.
_BROWSERS = {"Edge": "Edg", "Firefox": "Firefox|FxiOS", "Chrome": "Chrome|CriOS", "Safari": "Safari"}
_SYSTEMS = {name: name for name in ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")}


async def start_session(tx: Tx, client: Client) -> IssuedToken:
    browser, system = (
        next((name for name, mark in marks.items() if re.search(mark, client.user_agent)), None)
        for marks in (_BROWSERS, _SYSTEMS)
    )
    program = browser or gist(client.user_agent, 60) or "A client"
    where = f"on {system} at {client.address}" if browser and system else f"at {client.address}"
    return await issue(tx, TokenKind.SESSION, storable(f"{program} {where}"))


async def issue(tx: Tx, kind: TokenKind, label: str) -> IssuedToken:
    token = new_token("operator")
    row = TokenRow(digest=digest(token), kind=kind, label=label)
    tx.add(row)
    await tx.flush()
    tx.emit(TokenIssued(token_id=row.id))
    return IssuedToken(token=token)


async def revoke_all(tx: Tx) -> None:
    for token_id in await tx.scalars(delete(TokenRow).returning(TokenRow.id)):
        tx.emit(TokenRevoked(token_id=token_id))


@routes.handle(VERIFY_TOKEN)
async def verify(context: Context[Vault], request: WithToken[Nothing]) -> OperatorToken:
    query = select(TokenRow, TokenRow.used_at < func.now() - _USE_NOTED_EVERY)
    found = (await context.tx.execute(query.where(TokenRow.digest == digest(request.token)))).first()
    if found is None:
        raise Unauthorized("This token is unknown or has been revoked. Log in again: `domo login`.")
    row, stale = found
    token = _view(row)
    if stale:
        await context.tx.execute(update(TokenRow).where(TokenRow.id == token.id).values(used_at=func.now()))
    return token


@routes.handle(LIST_TOKENS)
async def list_tokens(context: Context[Vault], paging: Paging) -> Page[OperatorToken]:
    return await page(context.tx, select(TokenRow), TokenRow.id, paging, _view)


@routes.handle(REVOKE_TOKEN)
async def revoke(context: Context[Vault], request: ById[Nothing]) -> Nothing:
    if not await context.tx.scalar(delete(TokenRow).where(TokenRow.id == request.id).returning(TokenRow.id)):
        raise NotFound(f"There is no token {request.id}.")
    context.tx.emit(TokenRevoked(token_id=request.id))
    return Nothing()


def _view(row: TokenRow) -> OperatorToken:
    return OperatorToken.model_validate(row, from_attributes=True)
