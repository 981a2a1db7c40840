"""Who may call the API: the holder of a token that the vault knows now. Nothing is cached, so revoking is instant."""

from typing import Annotated

from fastapi import Depends, Request

from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import VERIFY_TOKEN, Client, OperatorToken
from domo_runtime.web.routing import Asker, TokenRoute


class OperatorRoute(TokenRoute):
    where_from = "`domo login` or `POST /api/v1/session` gives one."

    async def admit(self, request: Request) -> None:
        await super().admit(request)
        shown = WithToken[Nothing](token=request.state.token, body=Nothing())
        request.state.operator = await Asker(request)(VERIFY_TOKEN, shown)


async def _operator(request: Request) -> OperatorToken:
    operator: OperatorToken = request.state.operator
    return operator


async def _client(request: Request) -> Client:
    # Behind a proxy the address is a header's word, so it may be of any length.
    address = request.client.host[:64] if request.client else "unknown"
    return Client(address=address, user_agent=request.headers.get("User-Agent", ""))


OwnToken = Annotated[OperatorToken, Depends(_operator)]
Caller = Annotated[Client, Depends(_client)]
