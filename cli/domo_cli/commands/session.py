"""Logging in and out, the passphrase, and the operator's tokens."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from domo_cli import logins
from domo_cli.addresses import address
from domo_cli.client import Gateway, Refused
from domo_cli.command import JsonOption, Output, UrlOption, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import read_passphrase, read_text
from domo_cli.terminal import err, say, table, when
from domo_contracts.errors import Unauthorized
from domo_contracts.values import Nothing
from domo_contracts.vault import IssuedToken, OperatorToken, VaultState, VaultStatus

app = group()

_FILE_VARIABLE = "DOMO_PASSPHRASE_FILE"


def _passphrase(label: str, *, twice: bool = False) -> str:
    file = os.environ.get(_FILE_VARIABLE)
    return read_text(Path(file)) if file else read_passphrase(label, twice=twice)


def _revoke(url: str, token: str) -> None:
    with Gateway(url, token) as gateway:
        try:
            gateway.delete("/session")
        except Refused as refusal:
            if refusal.code != Unauthorized.code:
                raise


@app.command()
def login(
    link: Annotated[str | None, Argument(metavar="LINK", help="The link that the first `domo up` printed.")] = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Log in, and unlock the vault.

    The passphrase comes from DOMO_PASSPHRASE_FILE, a prompt or standard input. With the one-time link, it is chosen.
    """
    if link is not None and "://" not in link:
        # It may be the passphrase, which must not be looked up as a host's name.
        raise Failure("The argument is the whole link from `domo up`, http:// included. The passphrase is asked for.")
    code = (link or "").partition("#")[2].strip()
    with Gateway(address(link)) if link else logins.connect(url) as gateway:
        is_new = gateway.get("/vault", VaultStatus).state is VaultState.NEW
        if is_new and not code:
            raise Failure("This stack has no passphrase yet. Run `domo login LINK` with the link from `domo up`.")
        if is_new:
            body = {"code": code, "passphrase": _passphrase("Choose a passphrase", twice=True)}
            issued = gateway.send("POST", "/vault/setup", IssuedToken, body)
        else:
            issued = gateway.send("POST", "/session", IssuedToken, {"passphrase": _passphrase("Passphrase")})
    replaced = logins.saved_token(gateway.url)
    logins.remember(gateway.url, issued.token)
    if replaced:
        with suppress(Failure):
            _revoke(gateway.url, replaced)
    first_step = ["Next, add an agent: domo agents add claude --key"] if is_new else []
    Output(as_json).show({"url": gateway.url}, f"Logged in to {gateway.url}. The vault is unlocked.", *first_step)


@command(app, "logout")
def logout(gateway: Gateway, output: Output) -> None:
    """Revoke the token in use, and forget it."""
    if not gateway.token:
        raise Failure(f"You are not logged in to {gateway.url}.")
    _revoke(gateway.url, gateway.token)
    if logins.saved_token(gateway.url) == gateway.token:
        logins.forget(gateway.url)
    output.show({"url": gateway.url}, f"Logged out of {gateway.url}.")


@command(app, "passphrase")
def change_passphrase(gateway: Gateway, output: Output) -> None:
    """Change the passphrase, which revokes every token.

    Without a terminal, give the old and the new one as two lines on standard input.
    """
    old = read_passphrase("Current passphrase")
    new = read_passphrase("New passphrase", twice=True)
    gateway.send("POST", "/vault/passphrase", Nothing, {"old": old, "new": new})
    if os.environ.get(_FILE_VARIABLE):
        say(f"Write the new passphrase into {os.environ[_FILE_VARIABLE]} before the next start.", console=err)
    if logins.saved_token(gateway.url) == gateway.token:
        with Gateway(gateway.url) as anew:
            logins.remember(gateway.url, anew.send("POST", "/session", IssuedToken, {"passphrase": new}).token)
    output.show({"url": gateway.url}, "The passphrase is changed, and every earlier token is revoked.")


@command(app, "tokens")
def tokens(
    gateway: Gateway,
    output: Output,
    new: Annotated[str | None, Option(metavar="LABEL", help="Print a new token for DOMO_API_TOKEN.")] = None,
    revoke: Annotated[int | None, Option(metavar="ID", help="Revoke it.")] = None,
) -> None:
    """List the sessions and API tokens, make a token, or revoke one."""
    if new is not None and revoke is not None:
        raise Failure("Give --new or --revoke, not both.")
    if new is not None:
        issued = gateway.send("POST", "/tokens", IssuedToken, {"label": new, "passphrase": _passphrase("Passphrase")})
        output.show(issued, issued.token)
        return
    if revoke is not None:
        gateway.delete(f"/tokens/{revoke}")
        output.show({"revoked": revoke}, f"Revoked token {revoke}.")
        return
    found = list(gateway.items("/tokens", OperatorToken))
    rows = [(token.id, token.kind, token.label, when(token.created_at), when(token.used_at)) for token in found]
    output.show(found, table(("id", "kind", "label", "issued", "last used"), rows, empty="No tokens."))
