"""The vault: the passphrase, the secrets and the operator's tokens. None of these is a `Command`: see there."""

import unicodedata
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from domo_contracts import limits
from domo_contracts.calls import ENGINE, GATEWAY, SANDBOX, TRAIN, VAULT, Call
from domo_contracts.errors import (
    Forbidden,
    NotFound,
    RateLimited,
    Unauthorized,
    VaultLocked,
    VaultNotSetUp,
    WrongPassphrase,
)
from domo_contracts.events import Event
from domo_contracts.values import (
    ById,
    ByName,
    Input,
    Model,
    Nothing,
    Page,
    Paging,
    Pasted,
    Title,
    Token,
    Trimmed,
    WithToken,
)

# Keyboards differ in how they compose an accent, and phones add a space after a word.
_Composed = AfterValidator(lambda text: unicodedata.normalize("NFC", text))
Passphrase = Annotated[str, Field(min_length=1, max_length=1024, repr=False), Trimmed, _Composed]
NewPassphrase = Annotated[
    str, Field(min_length=limits.PASSPHRASE_MIN_CHARS, max_length=1024, repr=False), Trimmed, _Composed
]


class VaultState(StrEnum):
    NEW = "new"
    LOCKED = "locked"
    UNLOCKED = "unlocked"


class VaultStatus(Model):
    state: VaultState


class SetUp(Input):
    code: Token
    """From the one-time link."""
    passphrase: NewPassphrase


class LogIn(Input):
    passphrase: Passphrase


class NewToken(Input):
    label: Title
    """What it is for."""
    passphrase: Passphrase


class PassphraseChange(Input):
    old: Passphrase
    new: NewPassphrase


class Client(Model):
    """Who is asking, for the rate limit and for the list of tokens."""

    address: str
    user_agent: str


class SetUpRequest(Model):
    client: Client
    body: SetUp


class LogInRequest(Model):
    client: Client
    body: LogIn


class PassphraseChangeRequest(Model):
    client: Client
    body: PassphraseChange


class NewTokenRequest(Model):
    client: Client
    body: NewToken


class IssuedToken(Model):
    token: Token


class TokenKind(StrEnum):
    SESSION = "session"
    """From a log-in."""
    API = "api"
    """Made for a program."""


class OperatorToken(Model):
    id: int
    kind: TokenKind
    label: str
    created_at: datetime
    used_at: datetime


class SecretUse(StrEnum):
    """A secret serves the first of these that it is named for, so that a forge's credential never enters a cage."""

    REPOSITORY = "repository"
    AGENT = "agent"
    FILE = "file"


class SecretValue(Input):
    value: Annotated[str, Field(min_length=1, max_length=limits.SECRET_CHARS, repr=False), Pasted]


class Secret(Model):
    name: str
    use: SecretUse | None
    updated_at: datetime


class Reservation(Model):
    names: list[str]
    use: SecretUse


class RunSecrets(Model):
    variables: dict[str, str] = Field(repr=False)


class FileSecrets(Model):
    files: dict[str, str]
    """Paths in a checkout, each with the name of its secret."""


class SuppliedFiles(Model):
    files: dict[str, str] = Field(repr=False)
    """Paths in a checkout, each with its text."""


class Redaction(Model):
    names: list[str]
    """Of agents' secrets, and of supplied files."""
    texts: list[str] = Field(repr=False)


class Redacted(Model):
    texts: list[str]


class Fingerprint(Model):
    """Of a secret's value, or of a part of it that is secret by itself."""

    name: str
    size: int
    anchor: str = Field(repr=False)
    """Four of its bytes in hexadecimal, which say where in a text the digest is worth trying."""
    offset: int
    digest: str = Field(repr=False)


class Fingerprints(Model):
    items: list[Fingerprint]


class VaultEvent(Event):
    source: ClassVar = VAULT


class VaultStarted(VaultEvent):
    """The vault starts locked."""

    type: ClassVar = "vault.locked"


class VaultUnlocked(VaultEvent):
    type: ClassVar = "vault.unlocked"


class PassphraseChanged(VaultEvent):
    type: ClassVar = "vault.passphrase_changed"


class SecretSaved(VaultEvent):
    type: ClassVar = "secret.saved"
    secret: str


class SecretRemoved(VaultEvent):
    type: ClassVar = "secret.removed"
    secret: str


class TokenIssued(VaultEvent):
    type: ClassVar = "token.issued"
    token_id: int


class TokenRevoked(VaultEvent):
    type: ClassVar = "token.revoked"
    token_id: int


_GUESSING = (WrongPassphrase, RateLimited, VaultNotSetUp)
_RELEASING = (VaultLocked, NotFound, Forbidden)

VAULT_STATUS = Call(VAULT, "vault.status", Nothing, VaultStatus, {GATEWAY})
SET_UP = Call(VAULT, "vault.set_up", SetUpRequest, IssuedToken, {GATEWAY}, (Forbidden, RateLimited), timeout=30)
LOG_IN = Call(VAULT, "vault.log_in", LogInRequest, IssuedToken, {GATEWAY}, _GUESSING, timeout=30)
CHANGE_PASSPHRASE = Call(VAULT, "vault.passphrase", PassphraseChangeRequest, Nothing, {GATEWAY}, _GUESSING, timeout=30)

MAKE_TOKEN = Call(VAULT, "tokens.make", NewTokenRequest, IssuedToken, {GATEWAY}, _GUESSING, timeout=30)
VERIFY_TOKEN = Call(VAULT, "tokens.verify", WithToken[Nothing], OperatorToken, {GATEWAY}, (Unauthorized,))
"""Works while the vault is locked."""
LIST_TOKENS = Call(VAULT, "tokens.list", Paging, Page[OperatorToken], {GATEWAY})
REVOKE_TOKEN = Call(VAULT, "tokens.revoke", ById[Nothing], Nothing, {GATEWAY}, (NotFound,))

SAVE_SECRET = Call(VAULT, "secrets.save", ByName[SecretValue], Secret, {GATEWAY}, (VaultLocked,))
REMOVE_SECRET = Call(VAULT, "secrets.remove", ByName[Nothing], Nothing, {GATEWAY}, (NotFound,))
LIST_SECRETS = Call(VAULT, "secrets.list", Paging, Page[Secret], {GATEWAY})
RESERVE_SECRETS = Call(VAULT, "secrets.reserve", Reservation, Nothing, {ENGINE}, (NotFound, Forbidden))
"""Fixes the use of these secrets, or refuses if one is missing or has another use. Works while locked."""
READ_CREDENTIAL = Call(VAULT, "secrets.credential", ByName[Nothing], SecretValue, {TRAIN}, _RELEASING)
READ_RUN_SECRETS = Call(VAULT, "secrets.run", WithToken[Nothing], RunSecrets, {SANDBOX}, (Unauthorized, *_RELEASING))
"""The secrets of the live run that has this ticket."""
READ_RUN_FILES = Call(
    VAULT, "secrets.run_files", WithToken[Nothing], SuppliedFiles, {SANDBOX}, (Unauthorized, *_RELEASING)
)
"""The files that are supplied to the live run that has this ticket."""
READ_FILES = Call(VAULT, "secrets.files", FileSecrets, SuppliedFiles, {TRAIN}, _RELEASING)
"""For the train, which keeps them from landing."""
LIST_FINGERPRINTS = Call(VAULT, "secrets.fingerprints", Nothing, Fingerprints, {TRAIN}, (VaultLocked,))
"""Of all secrets, so that the train can keep them from landing. A vault that holds none answers while locked."""
REDACT = Call(VAULT, "secrets.redact", Redaction, Redacted, {ENGINE}, (VaultLocked,))
"""Takes those secrets' values out of the texts, so that the engine need never hold one."""
