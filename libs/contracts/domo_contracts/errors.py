"""Errors, each with a stable code and an HTTP status. A detail says what happened and what to do next."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, ClassVar

from pydantic import ConfigDict

from domo_contracts.values import Model, storable


class Problem(Model):
    """An RFC 9457 problem. Some codes add members of their own."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


class DomoError(Exception):
    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500
    _by_code: ClassVar[dict[str, type["DomoError"]]] = {}

    def __init_subclass__(cls, *, code: str, status: int) -> None:
        cls.code, cls.status = code, status
        DomoError._by_code[code] = cls

    def __init__(self, detail: str, **members: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.members = members

    def problem(self) -> Problem:
        title = self.code.replace("_", " ").capitalize()
        return Problem(title=title, status=self.status, code=self.code, detail=self.detail, **self.members)

    @staticmethod
    def from_problem(problem: Problem) -> "DomoError":
        return DomoError._by_code.get(problem.code, InternalError)(problem.detail, **(problem.model_extra or {}))


class InvalidInput(DomoError, code="invalid_input", status=422):
    """A field is missing, unknown or wrong."""

    @classmethod
    def describing(cls, errors: Iterable[Mapping[str, Any]]) -> "InvalidInput":
        """From Pydantic's errors. It names each field and its fault, and never repeats a value: it may be a secret."""
        faults = []
        for error in islice(errors, 10):
            # The place in the request comes first. Further on, `path` or `body` is the name of a field.
            place = error["loc"][1:] if error["loc"][:1] in (("body",), ("query",), ("path",)) else error["loc"]
            field = ".".join(str(part) for part in place if part != "[key]")
            fault = "Unknown field" if error["type"] == "extra_forbidden" else error["msg"]
            fault = fault.removeprefix("Value error, ")
            faults.append(f"{field[:100]}: {fault}" if field else fault)
        return cls(storable("; ".join(faults)) + ".")


class TooLarge(DomoError, code="too_large", status=413):
    """A request or a reply is over a size limit."""


class LimitReached(DomoError, code="limit_reached", status=409):
    """There are already as many of these as there may be."""


class NotFound(DomoError, code="not_found", status=404):
    """There is no such thing, or the caller may not see it."""


class NameTaken(DomoError, code="name_taken", status=409):
    """Something of that name exists."""


class InUse(DomoError, code="in_use", status=409):
    """Something else still needs it."""


class Unauthorized(DomoError, code="unauthorized", status=401):
    """The token is missing, unknown, expired or revoked."""


class Forbidden(DomoError, code="forbidden", status=403):
    """This caller may never do that."""


class KeyReused(DomoError, code="idempotency_key_reused", status=422):
    """The idempotency key was used before, with another request."""


class Unavailable(DomoError, code="unavailable", status=503):
    """A service did not answer. Whether the call took effect is unknown; repeat it with the same key."""


class InternalError(DomoError, code="internal_error", status=500):
    """A fault of ours. The log has it under the request id."""


class WrongState(DomoError, code="wrong_state", status=409):
    """The queue is not in a state in which that can be done."""


class PushBegun(DomoError, code="push_begun", status=409):
    """The train is pushing the queue's work, which can no longer be called back."""


class HeadMoved(DomoError, code="head_moved", status=409):
    """The commit that was confirmed is not the one that waits to land."""


class StaleDocument(DomoError, code="stale_document", status=409):
    """The writer has not seen the current version. Members: `document`, `version`, `text`."""


class AlreadyDelivered(DomoError, code="already_delivered", status=409):
    """The step has a different delivery already."""


class AlreadyBooked(DomoError, code="already_booked", status=409):
    """Another agent holds the step."""


class BookingEnded(DomoError, code="booking_ended", status=409):
    """The booking has expired, or was released or called off."""


class LeaseLost(DomoError, code="lease_lost", status=409):
    """The work was offered again or withdrawn. Stop it, and report nothing more."""


class RepositoryUnusable(DomoError, code="repository_unusable", status=422):
    """The repository is unreachable or empty, refuses the credential, or lacks the base branch."""


class VaultLocked(DomoError, code="vault_locked", status=423):
    """The vault is locked. Logging in unlocks it."""


class VaultNotSetUp(DomoError, code="vault_not_set_up", status=409):
    """No passphrase has been chosen yet."""


class WrongPassphrase(DomoError, code="wrong_passphrase", status=401):
    """The passphrase does not open the vault."""


class RateLimited(DomoError, code="rate_limited", status=429):
    """Too many attempts. Member: `retry_after`, in seconds."""


class NotSent(DomoError, code="not_sent", status=424):
    """The channel's service did not take the notification."""
