"""What the relay lets through, in either direction. All of it is listed, so that a vendor's new route stays closed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from domo_contracts.relay import PATH, with_version, without_version
from domo_egress.exchanges import Headers


class Api(Enum):
    MESSAGES = auto()
    RESPONSES = auto()
    CHAT = auto()


OPERATIONS = {
    "messages": Api.MESSAGES,
    "messages/count_tokens": Api.MESSAGES,
    "responses": Api.RESPONSES,
    "responses/compact": Api.RESPONSES,
    "chat/completions": Api.CHAT,
}
_TARGET = re.compile(rf"{PATH}(?:/v1)?/({'|'.join(OPERATIONS)})(\?beta=true)?")

# Gateways take their upstream from headers of their own, and would send the key there.
_SENT = re.compile(
    rb"accept|content-(type|encoding)|user-agent|anthropic-(version|beta)|openai-beta|originator|x-app|x-title"
    rb"|http-referer|(session|thread|conversation)[-_]id|x-client-request-id|x-(stainless|claude-code|codex|openai)-.+"
)
_RETURNED = re.compile(
    rb"content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|openai-model|x-reasoning-included"
    rb"|(anthropic|x)-ratelimit-.+|x-codex-.+"
)
KEY_HEADERS = {"x-api-key": "", "authorization": "Bearer "}
"""Each with what goes before the key."""
STAND_IN = re.compile(r"domo_model_[\w-]{1,100}", re.ASCII)


@dataclass(frozen=True)
class Operation:
    name: str
    query: str

    @property
    def api(self) -> Api:
        return OPERATIONS[self.name]

    @property
    def is_free(self) -> bool:
        return self.name == "messages/count_tokens"

    def at(self, base_url: str) -> str:
        """Where the vendor's own client would look for it."""
        base = f"{without_version(base_url)}/v1" if self.api == Api.MESSAGES else with_version(base_url)
        return f"{base}/{self.name}{self.query}"


def operation_of(method: str, target: str) -> Operation | None:
    """The target is matched as it was sent, and never decoded or normalised."""
    found = _TARGET.fullmatch(target) if method == "POST" else None
    return Operation(found[1], found[2] or "") if found else None


def sent(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if _SENT.fullmatch(name.lower())]


def returned(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if _RETURNED.fullmatch(name.lower())]
