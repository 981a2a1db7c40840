"""Argon2id makes a key of the passphrase."""

import asyncio
import hmac
import os
from dataclasses import dataclass, field

from argon2.low_level import Type, hash_secret_raw
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from domo_runtime.sealing import Sealer


@dataclass(frozen=True)
class Recipe:
    """Argon2id's parameters. The defaults are RFC 9106's second choice, with a new salt."""

    salt: bytes = field(default_factory=lambda: os.urandom(16))
    passes: int = 3
    memory_kib: int = 64 * 1024
    lanes: int = 4


class Key(Sealer):
    def __init__(self, recipe: Recipe, material: bytes) -> None:
        super().__init__(material)
        self.recipe = recipe
        self.for_backups = X25519PrivateKey.from_private_bytes(hmac.digest(material, b"backups", "sha256"))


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
