"""Codex's session file, the only place where it tells of a turn's tokens before the turn has ended well."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from domo_sandbox.harnesses import worker_files
from domo_sandbox.harnesses.tokens import Tokens, figures, total

_SESSIONS = Path(".codex/sessions")
_ENTRIES = 1000
"""How many are looked at in the search for the file. A workspace has only a few sessions."""
_PIECE_BYTES = 2**20
_PIECES = 16
"""Per look, since the event loop waits meanwhile."""


class Rollout:
    """Follows what one run adds to the file."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._path: Path | None = None
        self._position = 0
        self.tokens = Tokens()
        self.resets_at: float | None = None
        """When the last of the plan's used-up windows is renewed."""

    def skip_earlier_runs(self, session_id: str) -> None:
        if path := self._find(session_id):
            self._position = worker_files.size(self._home, path)

    def catch_up(self, session_id: str) -> None:
        if not (path := self._find(session_id)):
            return
        for _ in range(_PIECES):
            piece = worker_files.read(self._home, path, _PIECE_BYTES, self._position)
            lines, newline, _ = piece.rpartition(b"\n")
            if not newline and len(piece) < _PIECE_BYTES:
                return
            # A longer line holds a tool's output. What is left of it is no JSON, and is passed over in its turn.
            self._position += len(lines) + 1 if newline else len(piece)
            for line in lines.split(b"\n"):
                if b'"token_usage_record"' in line or b'"token_count"' in line:
                    self._note(line)

    def _note(self, line: bytes) -> None:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            return
        match record:
            case {"type": "token_usage_record", "payload": {"usage": dict(usage)}}:
                self.tokens = total([self.tokens, tokens_of(usage)])
            case {"payload": {"type": "token_count", "rate_limits": dict(limits)}}:
                self.resets_at = max(_used_up(limits), default=None)

    def _find(self, session_id: str) -> Path | None:
        if self._path is None:
            candidates = islice(self._walk(_SESSIONS, depth=4), _ENTRIES)  # YEAR/MONTH/DAY/FILE
            self._path = next((path for path in candidates if path.name.endswith(f"-{session_id}.jsonl")), None)
        return self._path

    def _walk(self, folder: Path, depth: int) -> Iterator[Path]:
        for path in reversed(worker_files.children(self._home, folder, _ENTRIES)):
            yield path
            if depth > 1:
                yield from self._walk(path, depth - 1)


def tokens_of(usage: Mapping[Any, Any]) -> Tokens:
    return Tokens(*figures(usage, "input_tokens", "cached_input_tokens", "output_tokens"))


def _used_up(limits: Mapping[Any, Any]) -> Iterator[int]:
    for window in limits.values():
        match window:
            case {"used_percent": int(used) | float(used), "resets_at": int(resets_at)} if used >= 100:
                yield resets_at
