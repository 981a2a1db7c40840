"""A stream as frames, each compressed and then sealed with AES-256-GCM.

A frame's number is its nonce, so a key must seal only one stream. An empty frame ends it, so a cut cannot go unseen.
"""

import io
import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_FRAME_BYTES = 2**20
_LENGTH_BYTES, _NONCE_BYTES = 4, 12


class Damaged(Exception):
    """What is read is not what a backup writes. Its text says how."""


def exactly(source: IO[bytes], count: int) -> bytes:
    if len(data := source.read(count)) != count:
        raise Damaged("it ends too early")
    return data


def sealed(pieces: Iterable[bytes], key: bytes) -> Iterator[bytes]:
    cipher = AESGCM(key)
    for number, plain in enumerate(_regrouped(pieces)):
        frame = cipher.encrypt(number.to_bytes(_NONCE_BYTES), zlib.compress(plain, level=1), None)
        yield len(frame).to_bytes(_LENGTH_BYTES) + frame


def _regrouped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        while len(pending) > _FRAME_BYTES:
            yield bytes(pending[:_FRAME_BYTES])
            del pending[:_FRAME_BYTES]
    if pending:
        yield bytes(pending)
    yield b""


def opened(source: IO[bytes], key: bytes) -> IO[bytes]:
    return io.BufferedReader(_Joined(_frames(source, AESGCM(key))))


def _frames(source: IO[bytes], cipher: AESGCM) -> Iterator[bytes]:
    for number in itertools.count():
        length = int.from_bytes(exactly(source, _LENGTH_BYTES))
        if length > 2 * _FRAME_BYTES:
            raise Damaged("a frame is too long")
        inflater = zlib.decompressobj()
        try:
            packed = cipher.decrypt(number.to_bytes(_NONCE_BYTES), exactly(source, length), None)
            plain = inflater.decompress(packed, _FRAME_BYTES + 1)
        except (InvalidTag, zlib.error):
            raise Damaged("it has been altered") from None
        if not inflater.eof:
            raise Damaged("a frame is too long")
        if not plain:
            return
        yield plain


class _Joined(io.RawIOBase):
    def __init__(self, frames: Iterator[bytes]) -> None:
        self._frames = frames
        self._frame = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._frame.readinto(buffer):
            return count
        self._frame = io.BytesIO(next(self._frames, b""))
        return self._frame.readinto(buffer)
