"""Recognises a secret in a text without holding it."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from domo_contracts.vault import Fingerprint
from domo_runtime.redaction import MARK

_ANCHOR_BYTES = 4


def plain(text: bytes) -> bytes:
    """The same for either kind of line end."""
    return text.replace(b"\r", b"")


def fingerprint(name: str, secret: str) -> Fingerprint:
    value = plain(secret.encode())
    # The most varied bytes, since a run such as `====` is in many files, and each match costs a hash.
    offset = max(range(len(value) - _ANCHOR_BYTES, -1, -1), key=lambda at: len(set(value[at : at + _ANCHOR_BYTES])))
    anchor = value[offset : offset + _ANCHOR_BYTES]
    return Fingerprint(name=name, size=len(value), anchor=anchor.hex(), offset=offset, digest=sha256(value).hexdigest())


def occurrences(secret: Fingerprint, text: bytes) -> Iterator[bytes]:
    anchor, at = bytes.fromhex(secret.anchor), secret.offset - 1
    while (at := text.find(anchor, at + 1)) >= 0:
        suspect = text[at - secret.offset : at - secret.offset + secret.size]
        if sha256(suspect).hexdigest() == secret.digest:
            yield suspect


def redacted(text: str, secrets: Iterable[Fingerprint]) -> str:
    raw = plain(text.encode())
    for secret in sorted(secrets, key=lambda secret: -secret.size):
        if value := next(occurrences(secret, raw), None):
            raw = raw.replace(value, MARK.encode())
    return raw.decode()
