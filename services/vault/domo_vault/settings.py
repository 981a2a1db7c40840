"""The vault's settings."""

from pathlib import Path

from pydantic import HttpUrl

from domo_runtime.settings import StatefulSettings


class VaultSettings(StatefulSettings):
    passphrase_file: Path | None = None
    """Create or unlock the vault from this file at the start."""
    codex_issuer: HttpUrl = HttpUrl("https://auth.openai.com")
    """The server at which Codex signs in."""
