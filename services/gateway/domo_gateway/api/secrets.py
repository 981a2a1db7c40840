"""Secrets. No route returns a value, and the gateway may make no call that does."""

from domo_contracts.values import ByName, Name, Nothing, Page
from domo_contracts.vault import LIST_SECRETS, REMOVE_SECRET, SAVE_SECRET, Secret, SecretValue
from domo_gateway.access import OperatorRoute
from domo_runtime.web.routing import Api, Ask, Paged

api = Api("secrets", OperatorRoute)


@api.route("GET", "/secrets", LIST_SECRETS)
async def list_secrets(ask: Ask, paging: Paged) -> Page[Secret]:
    return await ask(LIST_SECRETS, paging)


@api.route("PUT", "/secrets/{name}", SAVE_SECRET)
async def save_secret(ask: Ask, name: Name, body: SecretValue) -> Secret:
    return await ask(SAVE_SECRET, ByName[SecretValue](name=name, body=body))


@api.route("DELETE", "/secrets/{name}", REMOVE_SECRET, status=204)
async def remove_secret(ask: Ask, name: Name) -> None:
    await ask(REMOVE_SECRET, ByName[Nothing](name=name, body=Nothing()))
