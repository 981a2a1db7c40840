"""How a call between services is declared. The bus's subjects and permissions are derived from these declarations."""

from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from domo_contracts.errors import DomoError
from domo_contracts.values import Model


class Service(StrEnum):
    ENGINE = "engine"
    TRAIN = "train"
    AGORA = "agora"
    HUB = "hub"
    VAULT = "vault"
    GATEWAY = "gateway"
    DOOR = "door"
    SANDBOX = "sandbox"
    EGRESS = "egress"


ENGINE, TRAIN, VAULT = Service.ENGINE, Service.TRAIN, Service.VAULT
AGORA, HUB = Service.AGORA, Service.HUB
GATEWAY, DOOR = Service.GATEWAY, Service.DOOR
SANDBOX, EGRESS = Service.SANDBOX, Service.EGRESS

Request = TypeVar("Request", bound=Model)
Reply = TypeVar("Reply", bound=Model)


@dataclass(frozen=True, eq=False)
class Call(Generic[Request, Reply]):
    """A request that is safe to repeat as it is: a read, or a write that sets a value."""

    owner: Service
    name: str
    request: type[Request]
    reply: type[Reply]
    callers: Set[Service]
    errors: tuple[type[DomoError], ...] = ()
    """Besides `InvalidInput`, `Unavailable` and `InternalError`, which any call may raise."""
    timeout: float = 10
    """Seconds that a caller waits for the reply."""

    def subject(self, caller: str) -> str:
        """The caller's name is the last token. The bus lets no one use another's, so the owner can rely on it."""
        return f"call.{self.owner}.{self.name}.{caller}"


class Command(Call[Request, Reply]):
    """A call that must take effect once. It carries an idempotency key, and its reply is stored with its change.

    So neither its request nor its reply may hold a passphrase or a secret, and its reply no token.
    """
