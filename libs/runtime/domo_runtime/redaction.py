"""Takes secret values out of text."""

import base64
import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MARK = "[redacted]"
_SHORTEST = 4
"""A shorter value would blot out ordinary text, and the blots would give it away."""
_SHORTEST_LINE = 16


class Redactor:
    """Knows each value as it is, escaped for JSON or a URL, in base64, and line by line if it has several."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._forms: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self.add(*values)

    def add(self, *values: str) -> None:
        forms = {form for value in values if len(value) >= _SHORTEST for form in _forms(value)}
        if not forms <= self._forms:
            self._forms |= forms
            self._pattern = None  # Compiling is slow, and a log learns values more often than it has a line.

    def __call__(self, text: str) -> str:
        if self._forms and not self._pattern:
            self._pattern = re.compile("|".join(map(re.escape, sorted(self._forms, key=len, reverse=True))))
        return self._pattern.sub(MARK, text) if self._pattern else text

    def split(self, stream: str) -> tuple[str, str]:
        """Redact the part of a stream that is safe to show, and return the rest, which may be the start of a value."""
        stream = self(stream)
        longest = max(map(len, self._forms), default=0)
        for start in range(max(0, len(stream) - longest + 1), len(stream)):
            rest = stream[start:]
            if any(form.startswith(rest) for form in self._forms):
                return stream[:start], rest
        return stream, ""


def _forms(value: str) -> set[str]:
    encoded = base64.b64encode(value.encode()).decode()
    # The last group of base64 depends on what follows the value, such as the newline of `echo`.
    whole_groups = encoded[: len(value.encode()) // 3 * 4]
    lines = {line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE}
    escaped = {json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    return {value, *escaped, quote(value, safe=""), encoded, whole_groups, *lines}
