"""Reads one call's tokens from its reply, as that passes."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from domo_contracts import limits
from domo_egress.relay.rules import Api

_FIGURES = {
    Api.MESSAGES: ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"),
    Api.RESPONSES: ("input_tokens", None, "input_tokens_details.cached_tokens", "output_tokens"),
    Api.CHAT: ("prompt_tokens", None, "prompt_tokens_details.cached_tokens", "completion_tokens"),
}
"""The input, what was written to the cache, what was read from it, and the output."""
_MOST = 10**9
_BYTES_PER_TOKEN = 4
_ENCODED = re.compile(rb"[A-Za-z0-9+/=_-]{200,}")
"""An image or encrypted reasoning, whose size says nothing of its tokens."""


class Tokens(NamedTuple):
    input: int = 0
    """Cached or not."""
    cached: int = 0
    output: int = 0


class Meter:
    def __init__(self, api: Api, request: bytes) -> None:
        self._api = api
        self._request = request
        self._figures = [0, 0, 0, 0]
        self._line = bytearray()
        self._pieces = 0
        """Of output, since the server last counted it."""
        self._taken = Tokens()

    def read_stream(self, chunk: bytes) -> None:
        """Server-sent events, cut anywhere."""
        whole, newline, begun = chunk.rpartition(b"\n")
        if newline:
            lines, self._line = (self._line + whole).split(b"\n"), bytearray()
            for line in lines:
                self._read_line(line)
        if len(self._line) <= limits.MODEL_BODY_BYTES:
            self._line += begun

    def read_whole(self, body: bytes) -> None:
        if body.lstrip().startswith(b"{"):
            self._pieces = len(_ENCODED.sub(b"", body)) // _BYTES_PER_TOKEN
            self._read_event(body)
        else:  # A stream under the wrong label.
            self.read_stream(body)

    def take(self) -> Tokens:
        """What the server has counted since this was last asked."""
        return self._rise(self._counted())

    def take_rest(self) -> Tokens:
        """At the end. Output that the server did not count is estimated, or hanging up early would be free."""
        self.read_stream(b"\n")
        counted = self._counted()
        if not self._pieces:
            return self._rise(counted)
        asked = counted.input or len(_ENCODED.sub(b"", self._request)) // _BYTES_PER_TOKEN
        return self._rise(Tokens(asked, counted.cached, counted.output + self._pieces))

    def _counted(self) -> Tokens:
        given, stored, cached, output = self._figures
        return Tokens(given + stored + cached if self._api == Api.MESSAGES else given, cached, output)

    def _rise(self, now: Tokens) -> Tokens:
        earlier, self._taken = self._taken, now
        return Tokens(*(figure - before for figure, before in zip(now, earlier, strict=True)))

    def _read_line(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            self._pieces += b'"delta"' in line
            if b'"usage"' in line:
                self._read_event(line[len(b"data:") :])

    def _read_event(self, text: bytes | bytearray) -> None:
        """Each figure is for the whole reply so far, and only those that have changed need be given."""
        try:
            event = json.loads(text)
        except (ValueError, RecursionError):
            return
        match event:
            case {"usage": dict(usage)} | {"message": {"usage": dict(usage)}} | {"response": {"usage": dict(usage)}}:
                figures = [_figure(usage, name) for name in _FIGURES[self._api]]
                self._figures = list(map(max, self._figures, figures))
                if any(figures):
                    self._pieces = 0


def _figure(usage: object, name: str | None) -> int:
    for part in name.split(".") if name else ():
        usage = usage.get(part) if isinstance(usage, Mapping) else None
    return usage if isinstance(usage, int) and 0 <= usage <= _MOST else 0
