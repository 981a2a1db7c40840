"""The base models, and the kinds of value that requests are made of."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from domo_contracts import limits


class Model(BaseModel):
    """What a service says. Unknown fields are ignored, so that a newer service can add some."""

    model_config = ConfigDict(frozen=True, defer_build=True, use_attribute_docstrings=True, hide_input_in_errors=True)


class Input(Model):
    """What a person or an agent sends. An unknown field is a mistake, and is refused."""

    # FastAPI hides a false warning about aliases while it builds a body's validator, but not if that is deferred.
    model_config = ConfigDict(extra="forbid", defer_build=False)


class Nothing(Model):
    """The request or the reply of a call that needs none."""


_UNSEEN = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u200e\u200f\u2060\ufeff"


def _as_saved(value: object) -> object:
    """Drop what editors add to text: a byte-order mark, and the CR of CRLF."""
    if not isinstance(value, str):
        return value
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    return value.removeprefix("\ufeff").replace("\r\n", "\n")


def _trimmed(value: object) -> object:
    value = _as_saved(value)
    return value.strip() if isinstance(value, str) else value


def bare(text: str) -> str:
    """Without the spaces at its ends, and the unseen characters that come with text copied from a page or a chat."""
    return text.strip(_UNSEEN)


def _pasted(value: object) -> object:
    value = _as_saved(value)
    return bare(value) if isinstance(value, str) else value


def for_a_shell(command: str) -> str:
    """Refuses what pages and phones put in place of a space or a quote, which would fail only once the command ran."""
    unquoted = re.sub(r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*"?|(?<!\S)#[^\n]*""", "", command)
    if found := re.search("[\u00a0\u202f\u200b\u3000\u201c\u201d\u2018]", unquoted):
        raise ValueError(
            f"holds U+{ord(found[0]):04X} ({unicodedata.name(found[0]).lower()}), which a shell does not take for a "
            "space or a quote. Type a plain one, or put it in quotes"
        )
    return command


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _one_line(value: str) -> str:
    return " ".join(value.split())


def _name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", value) or ".." in value:
        raise ValueError("must start with a letter or a digit, and hold only letters, digits, '.', '_' and '-'")
    return value


CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Control characters but the tab and the line feed, and those that reorder the text around them."""


def storable(text: str) -> str:
    """A program's output as PostgreSQL and JSON can hold it: no NUL, and no half of a surrogate pair."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def clipped(text: str, limit: int) -> str:
    """The head and the tail of `text`, in at most `limit` characters, with a mark where the middle was."""
    if len(text) <= limit:
        return text
    mark = f"\n[… cut from {len(text):,} characters …]\n"
    if limit < len(mark):
        return text[:limit]
    half = (limit - len(mark)) // 2
    return text[:half] + mark + text[len(text) - half :]


def gist(text: str, limit: int = 200) -> str:
    """The beginning of `text`, on one line."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def fair_share(texts: Iterable[str], budget: int) -> int:
    """The length to clip each text to, so that all fit in the budget and only the longest are cut."""
    sizes = sorted(map(len, texts))
    for index, size in enumerate(sizes):
        share = budget // (len(sizes) - index)
        if size > share:
            return share
        budget -= size
    return max(sizes, default=0)


AsSaved = BeforeValidator(_as_saved)
Trimmed = BeforeValidator(_trimmed)
Pasted = BeforeValidator(_pasted)
"""For a value that is matched exactly, and is often copied."""
Lowered = BeforeValidator(_lowered)
"""For one of a fixed set of words."""

Id = Annotated[int, Field(ge=1, le=2**63 - 1)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=64), Pasted, AfterValidator(_name)]
Title = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.TITLE_CHARS), Trimmed, AfterValidator(_one_line)
]
Text = Annotated[str, StringConstraints(min_length=1, max_length=limits.TEXT_CHARS), Trimmed]
Search = Annotated[str, StringConstraints(min_length=1, max_length=limits.TITLE_CHARS), Trimmed]
Line = Annotated[str, StringConstraints(min_length=1, max_length=4096, pattern=r"^[^\n\r]*$"), Pasted]
GitPath = Annotated[str, StringConstraints(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
"""Exactly as git has it, with any spaces and line breaks."""
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{7,64}$"), Pasted, AfterValidator(str.lower)]
Token = Annotated[str, Field(max_length=512, repr=False)]

T = TypeVar("T")


class Paging(Input):
    after: Annotated[str, StringConstraints(max_length=200), AsSaved] | None = None
    """The `next` of the page before."""
    limit: int = Field(default=50, ge=1, le=limits.PAGE_ITEMS)


class Envelope(Model):
    """The base of generic models. Pydantic cannot read attribute docstrings from their parametrised forms."""

    model_config = ConfigDict(use_attribute_docstrings=False)


class Page(Envelope, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last one.")


class ByName(Envelope, Generic[T]):
    """A request about the thing with this name."""

    name: Name
    body: T


class ById(Envelope, Generic[T]):
    """A request about the thing with this id."""

    id: Id
    body: T


class WithToken(Envelope, Generic[T]):
    """A request for which the owner, not the caller, checks the token."""

    token: Token
    body: T
