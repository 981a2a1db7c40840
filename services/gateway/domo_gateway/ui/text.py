"""Other people's text on a page: it stays text, hides nothing, and loads nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from domo_contracts.values import CONTROLS


def visible(text: str) -> str:
    return CONTROLS.sub(lambda found: _sign(ord(found[0])), text)


def _sign(code: int) -> str:
    return chr(0x2400 + code) if code < 0x20 else f"\\u{code:04x}"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.lower().startswith(("https://", "http://", "mailto:"))


class _Renderer(RendererHTML):
    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A link instead: loading it would tell a stranger's server that the page was read."""
        image = tokens[idx]
        return f'<a href="{escape(image.attrs["src"])}" rel="noreferrer">Image: {escape(image.content)}</a>'

    def renderToken(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:  # noqa: N802
        token = tokens[idx]
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy would refuse.
        if token.type == "link_open":
            token.attrs["rel"] = "noreferrer"
        elif token.type == "table_open":
            token.attrs["tabindex"] = 0  # It may scroll sideways.
        elif token.type.startswith("heading_"):  # Below the page's own headings.
            token.tag = f"h{min(6, len(token.markup) + 2) if token.markup[0] == '#' else 3}"
        return super().renderToken(tokens, idx, options, env)


# A link's definition would be hidden, and repeated at each use: 40 kB of text can make 100 MB of page.
_parser = _Markdown("commonmark", {"html": False}, renderer_cls=_Renderer)
_parser.enable(["table", "strikethrough"]).disable("reference")
_MOST_BRACKETS = 5000
"""The parser looks for a link at each, and a text of nothing else takes it seconds."""


def _most_cells(text: str) -> int:
    """A table's short rows are filled up, so a wide head and many rows make far more cells than were written."""
    blocks = (block.split("\n") for block in text.split("\n\n"))
    return sum(len(lines) * max(line.count("|") for line in lines) for lines in blocks)


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


@lru_cache(maxsize=256)  # A live page shows the same texts again and again.
def markdown(text: str) -> Markup:
    if _most_cells(text) <= max(len(text), 2000) and text.count("[") <= _MOST_BRACKETS:
        tokens = _parser.parse(text)
        # The parser drops what is nested too deeply, and a row's cells beyond those of the table's head.
        if sum(_letters(token.content + token.info) for token in tokens) >= _letters(text):
            # Afterwards, because an entity such as `&#x202e;` becomes its character on the way.
            return Markup(visible(_parser.renderer.render(tokens, _parser.options, {})))
    return Markup("<pre>{}</pre>").format(visible(text))


def with_code(text: str) -> Markup:
    """For our own messages, which may quote a log: plain text, but for `code`."""
    escaped = str(escape(visible(text)))  # As `Markup`, it would escape the tags that are put into it.
    return Markup(re.sub(r"(?<!`)`([^`\n]+)`(?!`)", r"<code>\1</code>", escaped))
