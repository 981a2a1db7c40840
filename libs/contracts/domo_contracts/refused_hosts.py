"""A host that the proxy has refused: as egress reports it, and as the operator sees it."""

from datetime import datetime

from domo_contracts.addresses import AddressKind
from domo_contracts.hosts import Endpoint
from domo_contracts.values import Model

MAY_LACK_A_HOST = ("failed", "question", "step_cap")
"""The kinds of inbox item that show their queue's refused hosts, since those may be why it waits."""


class Refusal(Model):
    host: str
    port: int
    address: str | None = None
    """If it is known not to be public."""
    closed: bool = False
    """The port is one of the stack's own, so no rule opens it."""


class RefusedHost(Refusal):
    count: int
    last_at: datetime
    address_kind: AddressKind | None
    allow: list[str]
    """The rules that would open it. Empty if it has been allowed since, or is `closed`."""

    @property
    def label(self) -> str:
        return self.host if self.port == 443 else str(Endpoint(self.host, self.port))

    @property
    def caution(self) -> str | None:
        """What to know before allowing it."""
        if self.closed:
            return "one of the stack's own ports, which stay closed"
        if self.address is None:
            return None
        return f"a {self.address_kind} address" + ("" if self.address == self.host else f", {self.address}")
