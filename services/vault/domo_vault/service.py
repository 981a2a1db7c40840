"""What the vault's handlers share."""

import asyncio
from dataclasses import dataclass, field

from domo_runtime.bus import Bus
from domo_runtime.database import Database
from domo_runtime.loops import Loop
from domo_vault.keyring import Keyring
from domo_vault.log_ins.renewals import Renewals


@dataclass
class Vault:
    bus: Bus
    database: Database
    keyring: Keyring
    renewals: Renewals
    lapsing: Loop
    """Ends the device log-ins that have expired, or whose sandbox is silent."""
    codex_issuer: str
    setup_code: str | None = field(default=None, repr=False)
    """For the one-time link, until a passphrase has been chosen."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Passphrases are tried one at a time: each takes 64 MiB, and a right one must not count against the next."""
