"""OpenAI's token server, asked as Codex asks it."""

import asyncio
from contextlib import suppress

import httpx
from pydantic import ValidationError

from domo_contracts.log_ins import CodexTokens, SignInNeeded, TokenServerDown
from domo_contracts.values import Model, gist

ANSWER_SECONDS = 25
_CODEX_CLIENT = "app_EMoamEEZ73f0CkXaXp7hrann"


class _Renewed(Model):
    """What is left out stays as it was."""

    access_token: str
    id_token: str | None = None
    refresh_token: str | None = None


async def exchange(issuer: str, tokens: CodexTokens) -> CodexTokens:
    """One request, which spends the refresh token. After `TokenServerDown` nobody knows whether it did."""
    request = {"client_id": _CODEX_CLIENT, "grant_type": "refresh_token", "refresh_token": tokens.refresh_token}
    try:
        async with asyncio.timeout(ANSWER_SECONDS), httpx.AsyncClient(timeout=None) as http:
            reply = await http.post(f"{issuer}/oauth/token", json=request)
    except (httpx.HTTPError, TimeoutError) as error:
        raise _down(issuer, f"did not answer ({str(error) or 'timed out'})") from None
    if reply.is_success:
        with suppress(ValidationError):
            renewed = _Renewed.model_validate_json(reply.content)
            return tokens.model_copy(update={name: value for name, value in renewed if value})
    elif reason := _refusal(reply):
        raise SignInNeeded(f"OpenAI refused to renew the log-in ({gist(reason, 100)}).")
    raise _down(issuer, f"answered with status {reply.status_code}, and no token")


def _refusal(reply: httpx.Response) -> str | None:
    """Only an error about the token counts. A firewall's page or a blocked region says nothing of it."""
    if reply.status_code in (400, 401, 403):
        with suppress(ValueError):
            match reply.json():
                case {"error": str(code)} | {"error": {"code": str(code)}} | {"code": str(code)}:
                    if reply.status_code == 401 or code.startswith(("invalid_grant", "refresh_token_")):
                        return code
    return "status 401" if reply.status_code == 401 else None


def _down(issuer: str, how: str) -> TokenServerDown:
    return TokenServerDown(
        f"The log-in could not be renewed: the token server at {issuer} {how}. "
        "If that lasts, check that the vault can reach it."
    )
