"""What a scripted model is asked, and what it can answer, in one form for both vendors."""

import json
import threading
import time
from dataclasses import dataclass, field

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 40, 10
"""What each answer costs. The cached tokens are part of the input."""


@dataclass(frozen=True)
class Run:
    """Call the CLI's shell tool."""

    command: str


@dataclass(frozen=True)
class Use:
    """Call any tool, by the CLI's own name for it."""

    tool: str
    arguments: dict | str
    """Text is for those of Codex's tools that take no JSON."""


@dataclass(frozen=True)
class Mcp:
    """Call a tool of an MCP server."""

    tool: str
    arguments: dict = field(default_factory=dict)
    server: str = "domo"


@dataclass(frozen=True)
class Say:
    """End the turn."""

    text: str
    thinking: str | None = None


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "The scripted model failed on purpose."
    type: str | None = None
    """The vendor's error type. Default: the usual one for the status."""
    headers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)
    """Further fields of the error."""


@dataclass(frozen=True)
class OutOfQuota:
    """The account has no credit, or with `subscription`, has used up its plan's window."""

    subscription: bool = False
    resets_at: int = field(default_factory=lambda: int(time.time()) + 3600)


@dataclass(frozen=True)
class TooLong:
    """The request does not fit the model's context window."""


class Hold:
    """Keep the CLI waiting until `release()`, then answer `then`. Once released it holds no more.

    `await eventually(hold.reached.is_set)` waits for the CLI to get here.
    """

    def __init__(self, then):
        self.then = then
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


@dataclass(frozen=True)
class Request:
    body: dict = field(repr=False)
    headers: dict = field(repr=False)
    """With names in lower case."""
    session: str | None
    prompt: str
    """The latest one."""
    results: list[str]
    """What the tools have returned since that prompt."""
    tools: list[str] = field(repr=False)

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ") or None

    def __contains__(self, text):
        """`"words" in request` looks everywhere: the system prompt, the whole history and the tools."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)
