"""All that `domo` prints passes through here, so that no agent's or user's text can steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console
from rich.table import Table
from rich.text import Text, TextType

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


def when(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def indented(value: object, style: str = "", by: int = 2) -> Text:
    """Wrapped under its indent on a terminal. In a pipe its lines stay whole."""
    text = plain(value, style)
    return _joined(text.wrap(out, max(20, out.width - by)) if out.is_terminal else text.split(), " " * by)


def _joined(lines: Iterable[Text], indent: str = "") -> Text:
    indented_lines = [Text(indent) + line for line in lines]
    for line in indented_lines:
        line.rstrip()
    return Text("\n").join(indented_lines)


def _laid_out(grid: Table) -> Text:
    """Without the spaces that Rich pads each row with."""
    lines = out.render_lines(grid, pad=False)
    return _joined(Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in lines)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> Text:
    """In a narrow terminal the widest columns wrap. Nothing is cut off."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        grid.add_column(header.upper(), overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    return _laid_out(grid) if grid.row_count else plain(empty)


def fields(pairs: Iterable[tuple[str, object]]) -> Text:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in pairs:
        grid.add_row(plain(label), plain(value))
    return _laid_out(grid)


def say(*parts: TextType, console: Console = out) -> None:
    """Lines of text are left for the terminal to wrap, so that a link or a command can be copied whole."""
    for part in parts:
        console.print(plain(part), soft_wrap=True)


def say_json(data: object, *, indent: int | None = 2) -> None:
    """In ASCII, which escapes every control character."""
    print(json.dumps(data, indent=indent), flush=True)
