"""The tokens that `domo login` saved, one for each stack, and which stack was the last."""

import os
from pathlib import Path

from pydantic import ValidationError

from domo_cli.addresses import DEFAULT_URL, address
from domo_cli.client import Gateway
from domo_cli.failure import Failure
from domo_cli.inputs import read_text
from domo_cli.stack.home import write_private
from domo_contracts.values import Model


class _Logins(Model):
    url: str = DEFAULT_URL
    tokens: dict[str, str]


def _file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "maggiordomo/logins.json"


def _load() -> _Logins:
    if not os.path.lexists(_file()):
        return _Logins(tokens={})
    try:
        return _Logins.model_validate_json(read_text(_file()))
    except ValidationError:
        raise Failure(f"{_file()} is damaged. Delete it, and run `domo login`.") from None


def _store(logins: _Logins) -> None:
    try:
        _file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(_file(), logins.model_dump_json(indent=2))
    except OSError as error:
        raise Failure(f"Cannot write {_file()}: {error.strerror}. Set XDG_CONFIG_HOME to another folder.") from None


def saved_token(url: str) -> str | None:
    return _load().tokens.get(url)


def remember(url: str, token: str) -> None:
    _store(_Logins(url=url, tokens=_load().tokens | {url: token}))


def forget(url: str) -> None:
    logins = _load()
    _store(_Logins(url=logins.url, tokens={other: token for other, token in logins.tokens.items() if other != url}))


def connect(typed_url: str | None) -> Gateway:
    """A saved token goes only to the address that issued it."""
    url = address(typed_url) if typed_url else _load().url
    token = os.environ.get("DOMO_API_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise Failure("DOMO_API_TOKEN does not hold a token. Get one with `domo tokens --new LABEL`.")
    return Gateway(url, token or saved_token(url))
