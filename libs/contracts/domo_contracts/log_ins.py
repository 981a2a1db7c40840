"""The operator's own log-ins to the agents' vendors. A log-in is a secret that the agent's `secrets` name.

For Codex that secret holds the access token alone. The refresh token works once, so the vault keeps it apart, and no
call returns it.
"""

import re
import unicodedata
from datetime import datetime
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from domo_contracts import limits
from domo_contracts.agents import Harness
from domo_contracts.calls import GATEWAY, SANDBOX, VAULT, Call
from domo_contracts.errors import DomoError, Forbidden, LeaseLost, NotFound, Unauthorized, VaultLocked
from domo_contracts.values import ByName, Input, Model, Nothing, WithToken
from domo_contracts.vault import VaultEvent

VARIABLES = {Harness.CLAUDE: "CLAUDE_CODE_OAUTH_TOKEN", Harness.CODEX: "CODEX_LOG_IN"}
"""An agent is signed in if its `secrets` have this variable."""
KEY_VARIABLES = {
    Harness.CLAUDE: ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    Harness.CODEX: ("OPENAI_API_KEY", "CODEX_API_KEY"),
}
"""The CLIs prefer these to a log-in, so the runs of a signed-in agent do not get them."""

DEVICE_SECONDS = 15 * 60
"""How long the vendor's code is good for."""
REPORT_SECONDS = 3
"""The sandbox that follows a device log-in reports this often."""


class SignInFailed(DomoError, code="sign_in_failed", status=424):
    """The device log-in could not begin: there is no sandbox or no Codex, or the vendor gave no code."""


class SignInNeeded(DomoError, code="sign_in_needed", status=409):
    """The log-in is gone, or the vendor refuses to renew it."""


class TokenServerDown(DomoError, code="token_server_down", status=502):
    """The vendor's token server gave no usable answer. The log-in may still be good."""


_START = re.compile(r"\s*".join("sk-ant-oat"))
_SHORTEST = 90
"""A token has over a hundred characters, so the first line of an 80-column terminal is not all of it."""
_AROUND = " \t\xa0\"'`\u2018\u2019\u201c\u201d\u2502|;\\"
"""Spaces, quotes, a frame, and what a shell line ends in."""


def _claude_token(pasted: str) -> str:
    """A terminal wraps the token, and people copy it with its indent, its variable or the text around it."""
    text = "".join(character for character in pasted if unicodedata.category(character) != "Cf")
    if "sk-ant-api" in text:
        raise ValueError("is an API key, not a log-in. Store it with `domo agents set NAME --key`")
    starts = [found.start() for found in _START.finditer(text)]
    if len(starts) != 1:
        raise ValueError("must hold one token from `claude setup-token`, which begins with sk-ant-oat")
    pieces: list[str] = []
    for line in text[starts[0] :].splitlines():
        words = line.strip(_AROUND).split()
        # Only the token's last piece is short enough to look like a word.
        if any(re.fullmatch("[A-Za-z][a-z]+", word) for word in words[:-1]):
            if not pieces:
                raise ValueError("runs into other words. Copy the token alone")
            break
        pieces += words
    token = "".join(pieces)
    if not re.fullmatch(r"[A-Za-z0-9_-]+", token):
        raise ValueError("has a character that no token has. Copy the token alone, with all of its lines")
    if len(token) < _SHORTEST:
        raise ValueError("is cut short. The terminal wraps it: copy all of its lines")
    return token


class ClaudeToken(Input):
    token: Annotated[str, Field(max_length=limits.SECRET_CHARS, repr=False), AfterValidator(_claude_token)]
    """What `claude setup-token` printed. It may be wrapped."""


class SignInWay(StrEnum):
    """How an agent's runs prove themselves to the model's server."""

    LOG_IN = "log_in"
    KEY = "key"
    NONE = "none"


class DeviceState(StrEnum):
    STARTING = "starting"
    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    EXPIRED = "expired"
    FAILED = "failed"


class DeviceCode(Model):
    link: Annotated[str, Field(pattern=r"^https?://\S+$", max_length=2000)]
    code: Annotated[str, Field(max_length=100, repr=False)]


class DeviceLogIn(Model):
    id: int
    state: DeviceState
    link: str | None
    code: str | None
    """While it waits: to be entered at the link."""
    expires_at: datetime
    detail: str | None
    """Why it did not succeed, and what to do."""


class AgentLogIn(Model):
    agent: str
    harness: Harness
    way: SignInWay
    secret: str | None
    """The one that holds the log-in or the key."""
    withheld: list[str]
    """Variables with API keys that its runs do not get, since it is signed in."""
    account: str | None = None
    plan: str | None = None
    saved_at: datetime | None = None
    """When the secret was stored or last renewed."""
    problem: str | None = None
    """Why it does not work, if that is known, and the remedy."""
    device: DeviceLogIn | None = None
    """The latest device log-in."""


class DeviceOrder(Model):
    command: list[str] | None
    """The agent's."""
    issuer: str


class CodexTokens(Model):
    """As Codex's `auth.json` has them."""

    id_token: str = Field(repr=False)
    access_token: str = Field(repr=False, min_length=1)
    refresh_token: str = Field(repr=False, min_length=1)
    account_id: str | None = None


class DeviceReport(Model):
    state: DeviceState
    detail: str | None = None
    tokens: CodexTokens | None = None
    """With `done`."""


class AccessWanted(Model):
    spent: str | None = Field(default=None, repr=False)
    """The access token that the run has, if Codex wants another."""


class Access(Model):
    """All that a run gets of a Codex log-in."""

    id_token: str = Field(repr=False)
    access_token: str = Field(repr=False)
    account_id: str | None


class LogInChanged(VaultEvent):
    """It was renewed or refused, or a device log-in has moved on."""

    type: ClassVar = "log_in.changed"
    secret: str


_Named = ByName[Nothing]

GET_LOG_IN = Call(VAULT, "log_ins.get", _Named, AgentLogIn, {GATEWAY}, (NotFound,))
SIGN_IN = Call(VAULT, "log_ins.save", ByName[ClaudeToken], AgentLogIn, {GATEWAY}, (NotFound, Forbidden, VaultLocked))
SIGN_OUT = Call(VAULT, "log_ins.remove", _Named, AgentLogIn, {GATEWAY}, (NotFound, Forbidden))
BEGIN_DEVICE_LOG_IN = Call(
    VAULT, "log_ins.begin", _Named, AgentLogIn, {GATEWAY}, (NotFound, VaultLocked, SignInFailed), timeout=50
)
"""In place of the agent's earlier one. It returns once there is a code."""
CANCEL_DEVICE_LOG_IN = Call(VAULT, "log_ins.cancel", _Named, AgentLogIn, {GATEWAY}, (NotFound,))

RUN_DEVICE_LOG_IN = Call(
    SANDBOX, "log_ins.run", WithToken[DeviceOrder], DeviceCode, {VAULT}, (SignInFailed,), timeout=40
)
"""Any one sandbox starts Codex, answers with its code, and reports under the token from then on."""
REPORT_DEVICE_LOG_IN = Call(
    VAULT, "log_ins.report", WithToken[DeviceReport], Nothing, {SANDBOX}, (LeaseLost, VaultLocked, NotFound, Forbidden)
)
"""`LeaseLost` means that it is over: cancelled, replaced or expired."""
LEND_ACCESS = Call(
    VAULT,
    "log_ins.lend",
    WithToken[AccessWanted],
    Access,
    {SANDBOX},
    (Unauthorized, VaultLocked, SignInNeeded, TokenServerDown),
    timeout=40,
)
"""A fresh access token for the live run that has this ticket."""
