"""Text as words, for the index and for a query alike.

PostgreSQL's own parser is not used for this: what it takes for a letter or a capital depends on the server's locale,
and it keeps `src/basket.py` whole. It does add the English stems.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import accumulate
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, SQLColumnExpression, Text, cast, false, func, select
from sqlalchemy.dialects.postgresql import TSQUERY

from domo_contracts import limits
from domo_runtime.database import Tx

_WORD_CHARS = 64
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words."""
_RUN = re.compile(f"([{_UNSPACED}]+)|[^ {_UNSPACED}]+")
_EXCERPT_BEFORE, _EXCERPT_CHARS = 60, 200


class _Folding(dict[int, str]):
    """For `str.translate`: no case, no accents, and a space for whatever is not part of a word."""

    def __missing__(self, code: int) -> str:
        parts = (part for part in unicodedata.normalize("NFKD", chr(code)) if not unicodedata.combining(part))
        letters = "".join(part if unicodedata.category(part)[0] in "LMN" else " " for part in parts)
        self[code] = unicodedata.normalize("NFC", letters.casefold())
        return self[code]


def _words(text: str) -> Iterator[str]:
    """Where words are not spaced, each character begins one, of two characters."""
    for run in _RUN.finditer(unicodedata.normalize("NFC", text).translate(_Folding())):
        if unspaced := run[1]:
            yield from (unspaced[start : start + 2] for start in range(len(unspaced)))
        else:
            yield run[0][:_WORD_CHARS]


def vector(texts: Iterable[str]) -> ColumnElement[Any]:
    """What to store for these texts. If they have too many distinct words, the first are kept."""
    distinct = list(dict.fromkeys(_words(" ".join(texts))))
    reaches = accumulate(len(word.encode()) + 1 for word in distinct)
    words = [word for word, reach in zip(distinct, reaches, strict=True) if reach <= limits.SEARCHED_BYTES]
    english = " ".join(word for word in words if word.isascii() and word.isalpha())
    stems = func.strip(func.to_tsvector("english", english))
    return func.array_to_tsvector(cast(words, ARRAY(Text))).op("||")(stems)


async def matches(tx: Tx, stored: SQLColumnExpression[Any], search: str) -> ColumnElement[bool]:
    """Each word of the search begins a stored word, or shares its stem."""
    # The planner does not count the cost of fetching long vectors, and would often read them all instead of the index.
    await tx.execute(select(func.set_config("enable_seqscan", "off", True)))
    # A word holds only letters and digits, so nothing in it is an operator.
    wanted = [
        func.tsquery_or(cast(f"'{word}':*", TSQUERY), func.plainto_tsquery("english", word if word.isalpha() else ""))
        for word in dict.fromkeys(_words(search))
    ]
    return stored.bool_op("@@")(reduce(func.tsquery_and, wanted)) if wanted else false()


def excerpt(text: str, search: str) -> str:
    """One line around the search's longest word, or else from the beginning."""
    line = " ".join(unicodedata.normalize("NFC", text).split())
    folding = _Folding()
    folded, words = line.translate(folding), sorted(_words(search), key=len, reverse=True)
    # The index may have matched a stem, so ever shorter beginnings are tried.
    needles = (word[:size] for word in words for size in range(len(word), len(word) // 2, -1))
    found = next((at for needle in needles if (at := folded.find(needle)) >= 0), 0)
    # Folding turns some characters into several, or into none.
    reaches = accumulate(len(folding[ord(character)]) for character in line)
    start = max(0, next((at for at, reach in enumerate(reaches) if reach > found), 0) - _EXCERPT_BEFORE)
    end = start + _EXCERPT_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
