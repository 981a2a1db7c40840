"""The archive: a zip file of sealed parts, and a manifest in clear with their checksums.

An agent can write its key into any file, and its CLI keeps whatever a command prints. So every part is encrypted, to
the vault's public key. Making an archive takes no passphrase, and reading one takes the passphrase of that day.
"""

import asyncio
import hashlib
import hmac
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO, Annotated

from argon2.exceptions import HashingError
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from domo_cli.backups import frames
from domo_cli.backups.frames import Damaged
from domo_cli.failure import Failure
from domo_vault.keys import Recipe, derive

FORMAT = 1
MANIFEST = "manifest.json"
_MANIFEST_BYTES = 2**20

PublicKey = Annotated[bytes, Field(min_length=32, max_length=32)]


class _Hex(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="hex", val_json_bytes="hex")


class Lock(_Hex):
    """How the passphrase becomes the private key. The bounds keep a forged manifest from taking all memory or time."""

    salt: bytes = Field(min_length=8, max_length=64)
    passes: int = Field(ge=1, le=16)
    memory_kib: int = Field(ge=8, le=2**20)
    lanes: int = Field(ge=1, le=16)
    backup_key: PublicKey = Field(exclude=True, default=bytes(32))
    """Left out of the manifest, so that the archive alone is not enough to forge another."""


class Manifest(_Hex):
    format: int = FORMAT
    program: str
    made_at: datetime
    lock: Lock
    sender: PublicKey
    """The public half of a key that was made for this archive, and then forgotten."""
    proof: bytes
    """Tells a wrong passphrase from damage."""
    sha256: dict[str, bytes]


def _key(secret: bytes, part: str) -> bytes:
    return hmac.digest(secret, part.encode(), "sha256")


class Writer:
    def __init__(self, parts: zipfile.ZipFile, lock: Lock) -> None:
        self._parts = parts
        self._lock = lock
        self._sender = X25519PrivateKey.generate()
        self._secret = self._sender.exchange(X25519PublicKey.from_public_bytes(lock.backup_key))
        self._sums: dict[str, bytes] = {}

    def add(self, part: str, pieces: Iterable[bytes]) -> None:
        checksum = hashlib.sha256()
        with self._parts.open(part, "w", force_zip64=True) as file:
            for frame in frames.sealed(pieces, _key(self._secret, part)):
                checksum.update(frame)
                file.write(frame)
        self._sums[part] = checksum.digest()

    def finish(self) -> None:
        manifest = Manifest(
            program=version("maggiordomo"),
            made_at=datetime.now(UTC),
            lock=self._lock,
            sender=self._sender.public_key().public_bytes_raw(),
            proof=_key(self._secret, MANIFEST),
            sha256=self._sums,
        )
        self._parts.writestr(MANIFEST, manifest.model_dump_json(indent=2))


@contextmanager
def writing(path: Path, lock: Lock) -> Iterator[Writer]:
    """The file appears whole or not at all, readable by its owner alone."""
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".domo-backup-", suffix=".partial")
    try:
        with os.fdopen(handle, "wb") as draft:
            with zipfile.ZipFile(draft, "w") as parts:
                writer = Writer(parts, lock)
                yield writer
                writer.finish()
            draft.flush()
            os.fsync(handle)
        Path(name).rename(path)
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    finally:
        Path(name).unlink(missing_ok=True)


class Reader:
    def __init__(self, parts: zipfile.ZipFile) -> None:
        """Checks the format, and every checksum."""
        self._parts = parts
        self._secret = b""
        try:
            self.manifest = self._read_manifest()
            if sorted(parts.namelist()) != sorted([MANIFEST, *self.manifest.sha256]):
                raise Damaged("its parts are not those of its manifest")
            for part, checksum in self.manifest.sha256.items():
                with self._stored(part) as file:
                    if hashlib.file_digest(file, "sha256").digest() != checksum:  # type: ignore[call-overload]
                        raise Damaged(f"the checksum of {part} is wrong")
        except (zipfile.BadZipFile, EOFError, NotImplementedError, RuntimeError, OSError, ValueError) as error:
            raise Damaged(str(error) or "it ends too early") from None

    def _stored(self, part: str) -> IO[bytes]:
        if part not in self._parts.NameToInfo or self._parts.getinfo(part).compress_type != zipfile.ZIP_STORED:
            raise Damaged(f"it has no {part}, as a backup stores it")
        return self._parts.open(part)

    def _read_manifest(self) -> Manifest:
        with self._stored(MANIFEST) as file:
            text = file.read(_MANIFEST_BYTES)
        match json.loads(text):
            case {"format": int(found)} if found > FORMAT:
                raise Failure(
                    f"This backup has format {found}, and Maggiordomo {version('maggiordomo')} reads only up to "
                    f"{FORMAT}. Restore it with the newer version that made it."
                )
        try:
            return Manifest.model_validate_json(text)
        except ValidationError:
            raise Damaged("its manifest is not valid") from None

    def unlock(self, passphrase: str) -> None:
        manifest = self.manifest
        try:
            key = asyncio.run(derive(passphrase, Recipe(**manifest.lock.model_dump())))
            self._secret = key.for_backups.exchange(X25519PublicKey.from_public_bytes(manifest.sender))
        except (HashingError, ValueError):
            raise Damaged("its manifest is not valid") from None
        if not hmac.compare_digest(manifest.proof, _key(self._secret, MANIFEST)):
            raise Failure(
                f"That passphrase does not open this backup. Give the one that the vault had on "
                f"{manifest.made_at:%Y-%m-%d}."
            )

    @contextmanager
    def open(self, part: str) -> Iterator[IO[bytes]]:
        with self._stored(part) as file:
            yield frames.opened(file, _key(self._secret, part))


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        try:
            parts = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise Damaged("it is cut short, or another kind of file") from None
        with parts:
            yield Reader(parts)
    except Damaged as damage:
        raise Failure(f"{path} is not a whole backup: {damage}. Nothing was restored.") from None
