"""Other people's text on a page: it stays text, hides nothing, and loads nothing."""

import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Control characters, and those that reorder the text around them."""


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: _sign(ord(found[0])), text)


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


_parser = _Markdown("commonmark", {"html": False}, renderer_cls=_Renderer).enable(["table", "strikethrough"])


def markdown(text: str) -> Markup:
    # Afterwards, because an entity such as `&#x202e;` becomes its character on the way.
    return Markup(visible(_parser.render(text)))


def with_code(text: str) -> Markup:
    """For our own messages, which may quote a log: plain text, but for `code`."""
    return Markup(re.sub(r"(?<!`)`([^`\n]+)`(?!`)", r"<code>\1</code>", escape(visible(text))))
