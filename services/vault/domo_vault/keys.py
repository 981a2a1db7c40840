"""The cryptography: Argon2id makes a key of the passphrase, and AES-256-GCM seals texts under it."""

import asyncio
import os
from dataclasses import dataclass, field

from argon2.low_level import Type, hash_secret_raw
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


@dataclass(frozen=True)
class Recipe:
    """Argon2id's parameters. The defaults are RFC 9106's second choice, with a new salt."""

    salt: bytes = field(default_factory=lambda: os.urandom(16))
    passes: int = 3
    memory_kib: int = 64 * 1024
    lanes: int = 4


class Key:
    def __init__(self, recipe: Recipe, material: bytes) -> None:
        self.recipe = recipe
        self._cipher = AESGCM(material)

    def seal(self, text: str, label: str) -> bytes:
        """The result opens only under the same label, so it is of no use in another row."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, text.encode(), label.encode())

    def open(self, sealed: bytes, label: str) -> str | None:
        """None if it was sealed with another key or label, or has been altered."""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label.encode()).decode()
        except (InvalidTag, ValueError):
            return None


async def derive(passphrase: str, recipe: Recipe) -> Key:
    material = await asyncio.to_thread(
        hash_secret_raw,
        passphrase.encode(),
        recipe.salt,
        time_cost=recipe.passes,
        memory_cost=recipe.memory_kib,
        parallelism=recipe.lanes,
        hash_len=32,
        type=Type.ID,
    )
    return Key(recipe, material)
