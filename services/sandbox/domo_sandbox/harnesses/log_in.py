"""How Codex is made to run signed in, without the log-in's refresh token."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from domo_contracts.log_ins import Access

_CHATGPT = "https://chatgpt.com"
_WRITE_AUTH = (
    '(umask 077 && mkdir -p "$HOME/.codex" && printf %s "$CODEX_AUTH_JSON" >"$HOME/.codex/auth.json")'
    ' && unset CODEX_AUTH_JSON && exec "$@"'
)


@dataclass(frozen=True)
class LogIn:
    wrapper: Sequence[str]
    """Goes before the CLI's command line."""
    env: Mapping[str, str] = field(repr=False)
    config: Mapping[str, object]
    refresh_url: str


def codex_log_in(access: Access, stand_in: str, refresh_url: str, base_url: str | None) -> LogIn:
    """Codex takes `stand_in` for its refresh token, and sends it to `refresh_url` before an expiry or after a 401."""
    tokens = {**access.model_dump(), "refresh_token": stand_in}
    auth = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    # Codex asks this server about the account too. An agent's own server stands in for all of ChatGPT's.
    server = (base_url or _CHATGPT).removesuffix("/v1").removesuffix("/backend-api/codex")
    config: dict[str, object] = {
        "model_providers.domo.requires_openai_auth": True,
        "chatgpt_base_url": f"{server}/backend-api/",
    }
    if base_url in (None, f"{server}/backend-api/codex"):
        config["model_providers.domo.base_url"] = f"{server}/backend-api/codex"
    env = {"CODEX_AUTH_JSON": json.dumps(auth), "CODEX_REFRESH_TOKEN_URL_OVERRIDE": refresh_url}
    # The home is the worker's, so the file is written from inside the cage.
    return LogIn(("/bin/sh", "-c", _WRITE_AUTH, "codex"), env, config, refresh_url)


def remove_auth(home: Path) -> None:
    """So that no access token lies in a workspace between runs. A link that the worker made is not followed."""
    with suppress(OSError), ExitStack() as stack:
        folder = os.open(home / ".codex", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, folder)
        os.unlink("auth.json", dir_fd=folder)
