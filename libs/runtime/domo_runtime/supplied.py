"""What is secret in a supplied file, such as `.env`. Its other lines, like `PORT=8000`, may be committed."""

import re

_SHORTEST = 8
_NAMED = re.compile(
    r"""(?:key|secret|token|pass(?:word|wd|phrase)?|pwd|salt)["']?[ \t]*[=:][ \t]*(?:"(.*?)"|'(.*?)'|([^\s,]+))""",
    re.IGNORECASE,
)
_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_UNBROKEN = re.compile(r"[A-Za-z0-9+/]{20,}")


def secrets_in(text: str) -> set[str]:
    """The whole text, the values that are named like keys, the passwords in URLs, and whatever looks random."""
    named = ("".join(groups) for groups in _NAMED.findall(text))
    random = filter(_looks_random, _UNBROKEN.findall(text))
    return {value for value in (text.strip(), *named, *_IN_URL.findall(text), *random) if len(value) >= _SHORTEST}


def _looks_random(word: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{32,}", word)) or all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d"))
