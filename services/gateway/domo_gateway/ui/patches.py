"""A file's patch, or a finding's code, as numbered, highlighted lines."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype

from domo_contracts.findings import Finding
from domo_contracts.repositories import FileDiff
from domo_gateway.ui.text import visible

_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_CLASSES = {
    Comment: "comment",
    Keyword: "keyword",
    String: "string",
    Number: "number",
    Name.Function: "name",
    Name.Class: "name",
    Name.Tag: "name",
    Name.Builtin: "number",
}
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_FOLD_LINES = 300
_FOLD_CHARS = 30_000
_HIGHLIGHT_LINE_CHARS = 500
"""Lexers are regular expressions, and some take very long over a very long line."""
_HIGHLIGHT_SECONDS = 2
"""Others do over many short ones. What a page has not highlighted in this much processor time stays plain."""


@dataclass(frozen=True)
class Line:
    kind: str
    number: int
    """In the new file; for a removed line, in the old one."""
    html: Markup


@dataclass(frozen=True)
class Hunk:
    header: str
    lines: list[Line]


def is_large(file: FileDiff) -> bool:
    return file.additions + file.deletions > _FOLD_LINES or len(file.patch) > _FOLD_CHARS


def hunks(files: list[FileDiff], seconds: float = _HIGHLIGHT_SECONDS) -> dict[str, list[Hunk]]:
    """By path."""
    deadline = time.thread_time() + seconds
    return {file.path: _hunks(file, deadline) for file in files}


def listings(findings: list[Finding]) -> dict[str, list[Line]]:
    """By id. The lines that a finding names are `marked`."""
    deadline = time.thread_time() + _HIGHLIGHT_SECONDS
    return {finding.id: list(_listing(finding, deadline)) for finding in findings}


def _listing(finding: Finding, deadline: float) -> Iterator[Line]:
    if code := finding.code:
        marked = range(finding.first_line, finding.last_line + 1)
        html = _highlighted(code.lines, _lexer(finding.file), deadline)
        for number in range(code.first_line, code.first_line + len(code.lines)):
            yield Line("marked" if number in marked else "same", number, next(html))


def _lexer(file: str) -> Lexer | None:
    path = PurePosixPath(file)
    return _lexer_by_name(f"any{path.suffix}" if path.suffix else path.name)


@lru_cache(maxsize=256)
def _lexer_by_name(name: str) -> Lexer | None:
    """Pygments searches every installed package for each name."""
    kind = find_lexer_class_for_filename(name)
    return kind(stripnl=False) if kind else None


def _hunks(file: FileDiff, deadline: float) -> list[Hunk]:
    lexer = _lexer(file.path)
    found = []
    # Not `splitlines`: to git, only a line feed ends a line.
    for text in re.split(r"(?:^|\n)(?=@@ -)", file.patch):
        header, *rows = text.split("\n")
        if numbers := _HEADER.match(header):
            found.append(Hunk(header, list(_lines(rows, int(numbers[1]), int(numbers[2]), lexer, deadline))))
    return found


def _lines(rows: list[str], old: int, new: int, lexer: Lexer | None, deadline: float) -> Iterator[Line]:
    rows = [row for row in rows if row[:1] in _KINDS]
    # Each side is lexed whole, so that a string or a comment of several lines is known as one.
    before, after = (_highlighted([row[1:] for row in rows if row[0] != other], lexer, deadline) for other in "+-")
    for row in rows:
        if row[0] != "+":
            line, old = Line(_KINDS[row[0]], old, next(before)), old + 1
        if row[0] != "-":
            line, new = Line(_KINDS[row[0]], new, next(after)), new + 1
        yield line


def _highlighted(texts: list[str], lexer: Lexer | None, deadline: float) -> Iterator[Markup]:
    texts = [visible(text.removesuffix("\r")) for text in texts]
    if lexer and time.thread_time() < deadline and max(map(len, texts), default=0) <= _HIGHLIGHT_LINE_CHARS:
        source = "".join(f"{text}\n" for text in texts)
        in_time = takewhile(lambda _: time.thread_time() < deadline, lexer.get_tokens_unprocessed(source))
        tokens = [(kind, value) for _, kind, value in in_time]
        # What the operator confirms must be the file's text, whatever a lexer makes of it.
        if "".join(value for _, value in tokens) == source:
            html = []
            for kind, value in tokens:
                name = next((name for family, name in _CLASSES.items() if is_token_subtype(kind, family)), None)
                parts = [
                    f'<span class="{name}">{part}</span>' if name and part else part
                    for part in escape(value).split("\n")
                ]
                html.append("\n".join(parts))
            return map(Markup, "".join(html).split("\n"))
    return map(escape, texts)
