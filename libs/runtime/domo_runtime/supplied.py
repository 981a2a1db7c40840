"""What is secret in a supplied file, such as `.env`. Its other lines, like `PORT=8000`, may be committed."""

import re

_SHORTEST = 8
_NAME = r"""(?:key|secret|token|pass(?:word|wd|phrase)?|pwd|salt)["']?[ \t]*[=:][ \t]*"""
_NAMED = re.compile(rf"""{_NAME}(?:"(.*?)"|'(.*?)'|([^\s,]+))""", re.IGNORECASE)
_NAMED_LINE = re.compile(rf"""^[ \t]*(?:export[ \t]+)?[\w.-]*{_NAME}([^\s"'#].*)""", re.IGNORECASE | re.MULTILINE)
"""Without quotes, a value that has a line to itself runs to the end of it, or to a comment."""
_COMMENT = re.compile(r"[ \t]#.*")
_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_UNBROKEN = re.compile(r"[A-Za-z0-9+/]{20,}")
_HEXADECIMAL = re.compile(r"(?:0x)?([0-9a-f]{32,})", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}|[A-Z]{,12}")


def secrets_in(text: str) -> set[str]:
    """The whole text, the values that are named like keys, the passwords in URLs, and whatever looks random."""
    named = ("".join(groups) for groups in _NAMED.findall(text))
    lines = (_COMMENT.sub("", value).strip() for value in _NAMED_LINE.findall(text))
    random = map(_random_part, _UNBROKEN.findall(text))
    values = (text.strip(), *named, *lines, *_IN_URL.findall(text), *random)
    return {value for value in values if len(value) >= _SHORTEST}


def secrets_in_prose(text: str) -> set[str]:
    """Less the short plain words, such as `postgres`. Blotting those out would spoil documents and steps."""
    return {value for value in secrets_in(text) if not _PLAIN_WORD.fullmatch(value)}


def _random_part(word: str) -> str:
    if number := _HEXADECIMAL.fullmatch(word):
        return number[1]
    return word if all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d")) else ""
