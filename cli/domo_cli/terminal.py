"""All that `domo` prints passes through here, so that no agent's or user's text can steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Controls but for tab and newline, what reorders text or breaks a line unseen, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text with each control character spelled out, so that it is seen and not obeyed."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def uncoloured(output: str) -> str:
    """A program's output without the colours that it meant for its own terminal."""
    return _COLOUR.sub("", output)


def plain(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text(inert("-" if value is None else str(value)), style)


def brief(value: str, limit: int = 200) -> str:
    """One line, for a table's cell."""
    line = " ".join(value.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def indented(value: object, style: str = "", by: int = 2) -> RenderableType:
    return Padding(plain(value, style), (0, 0, 0, by), expand=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> RenderableType:
    """In a narrow terminal the widest columns wrap. Nothing is cut off."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        grid.add_column(header.upper(), overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid if grid.row_count else plain(empty)


def fields(pairs: Iterable[tuple[str, object]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in pairs:
        grid.add_row(plain(label), plain(value))
    return grid


def say(*parts: RenderableType, console: Console = out) -> None:
    """Lines of text are left for the terminal to wrap, so that a link or a command can be copied whole."""
    for part in parts:
        if isinstance(part, Group):
            say(*part.renderables, console=console)
        elif isinstance(part, str | Text):
            console.print(plain(part), soft_wrap=True)
        else:
            console.print(part)


def say_json(data: object, *, indent: int | None = 2) -> None:
    """In ASCII, which escapes every control character."""
    print(json.dumps(data, indent=indent), flush=True)
