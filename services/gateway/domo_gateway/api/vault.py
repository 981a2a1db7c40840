"""The passphrase, logging in and out, and the operator's tokens."""

from domo_contracts.values import ById, Nothing, Page
from domo_contracts.vault import (
    CHANGE_PASSPHRASE,
    LIST_TOKENS,
    LOG_IN,
    MAKE_TOKEN,
    REVOKE_TOKEN,
    SET_UP,
    VAULT_STATUS,
    IssuedToken,
    LogIn,
    LogInRequest,
    NewToken,
    NewTokenRequest,
    OperatorToken,
    PassphraseChange,
    PassphraseChangeRequest,
    SetUp,
    SetUpRequest,
    VaultStatus,
)
from domo_gateway.access import Caller, OperatorRoute, OwnToken
from domo_runtime.web.routing import Api, Ask, JsonRoute, Paged, PathId

entrance = Api("vault", JsonRoute)
api = Api("vault", OperatorRoute)


@entrance.route("GET", "/vault", VAULT_STATUS)
async def get_vault(ask: Ask) -> VaultStatus:
    return await ask(VAULT_STATUS, Nothing())


@entrance.route("POST", "/vault/setup", SET_UP)
async def set_up_vault(ask: Ask, client: Caller, body: SetUp) -> IssuedToken:
    """Chooses the first passphrase, and logs in."""
    return await ask(SET_UP, SetUpRequest(client=client, body=body))


@entrance.route("POST", "/session", LOG_IN)
async def log_in(ask: Ask, client: Caller, body: LogIn) -> IssuedToken:
    """Also unlocks the vault."""
    return await ask(LOG_IN, LogInRequest(client=client, body=body))


@api.route("DELETE", "/session", REVOKE_TOKEN, status=204)
async def log_out(ask: Ask, token: OwnToken) -> None:
    """Revokes the token that is sent."""
    await ask(REVOKE_TOKEN, ById[Nothing](id=token.id, body=Nothing()))


@api.route("POST", "/vault/passphrase", CHANGE_PASSPHRASE)
async def change_passphrase(ask: Ask, client: Caller, body: PassphraseChange) -> Nothing:
    """Revokes every token, the caller's too."""
    return await ask(CHANGE_PASSPHRASE, PassphraseChangeRequest(client=client, body=body))


@api.route("POST", "/tokens", MAKE_TOKEN, status=201)
async def make_token(ask: Ask, client: Caller, body: NewToken) -> IssuedToken:
    """An API token. It takes the passphrase, so that a stolen session cannot outlive its revocation."""
    return await ask(MAKE_TOKEN, NewTokenRequest(client=client, body=body))


@api.route("GET", "/tokens", LIST_TOKENS)
async def list_tokens(ask: Ask, paging: Paged) -> Page[OperatorToken]:
    return await ask(LIST_TOKENS, paging)


@api.route("DELETE", "/tokens/{id}", REVOKE_TOKEN, status=204)
async def revoke_token(ask: Ask, number: PathId) -> None:
    await ask(REVOKE_TOKEN, ById[Nothing](id=number, body=Nothing()))
