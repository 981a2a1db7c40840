"""What the vault keeps of a Codex log-in beside its secret, which holds only the access token."""

import base64
import json
from typing import Any

from pydantic import Field
from sqlalchemy import select

from domo_contracts.log_ins import CodexTokens
from domo_contracts.values import Model
from domo_runtime.database import Tx
from domo_runtime.logs import conceal
from domo_vault.keys import Key
from domo_vault.models import LogInRow


class Kept(Model):
    issuer: str
    """The refresh token goes to this server and to no other, whatever the settings say later."""
    tokens: CodexTokens
    earlier: list[str] = Field(default=[], repr=False)
    """The latest tokens that were replaced. A run may still have them, so they are still redacted."""

    def values(self) -> list[str]:
        return [self.tokens.id_token, self.tokens.access_token, self.tokens.refresh_token, *self.earlier]


def opened(row: LogInRow, key: Key) -> Kept | None:
    """None if it was altered in the database."""
    text = key.open(row.sealed, _label(row.secret))
    if text is None:
        return None
    kept = Kept.model_validate_json(text)
    conceal(*kept.values())
    return kept


def sealed(secret: str, kept: Kept, key: Key) -> bytes:
    return key.seal(kept.model_dump_json(), _label(secret))


async def tokens_of(tx: Tx, secret: str, key: Key) -> list[str]:
    row = await tx.get(LogInRow, secret)
    return kept.values() if row and (kept := opened(row, key)) else []


async def reseal_log_ins(tx: Tx, old: Key, new: Key) -> None:
    for row in await tx.scalars(select(LogInRow).with_for_update()):
        if kept := opened(row, old):
            row.sealed = sealed(row.secret, kept, new)


def claims(jwt: str) -> dict[str, Any]:
    """Unverified: they only say when to renew, and what to show."""
    try:
        found = json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _label(secret: str) -> str:
    return f"log-in {secret}"
