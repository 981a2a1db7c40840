"""Hands git a token or a key, such that it is in no argument, no URL and no file."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from domo_contracts.errors import NotFound, RepositoryUnusable
from domo_contracts.values import ByName, Nothing
from domo_contracts.vault import READ_CREDENTIAL
from domo_runtime.bus import Bus
from domo_runtime.git import Git
from domo_runtime.logs import conceal
from domo_train.remotes.addresses import Http

_HELPER = r"""!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$DOMO_USER" "$DOMO_PASSWORD"; }; f"""
_SSH_OPTIONS = (
    *("BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "PreferredAuthentications=publickey"),
    *("StrictHostKeyChecking=accept-new", f"GlobalKnownHostsFile={os.devnull}", "UpdateHostKeys=no", "LogLevel=ERROR"),
    *("ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=4"),
)


async def read_secret(bus: Bus, name: str) -> str:
    try:
        secret = await bus.call(READ_CREDENTIAL, ByName[Nothing](name=name, body=Nothing()))
    except NotFound:
        raise RepositoryUnusable(f"The credential is missing: there is no secret {name}. Store it.") from None
    conceal(secret.value)
    return secret.value


def over_http(git: Git, address: Http, secret: str | None) -> Git:
    config = {"remote.origin.url": address.url, "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
    if address.loopback:
        config["remote.origin.proxy"] = ""
    if secret is None:
        return git.using(config=config, env={"GIT_ALLOW_PROTOCOL": "http:https"})

    scheme = address.url.partition(":")[0]
    if scheme == "http" and not address.loopback:
        raise RepositoryUnusable(f"A token is not sent over plain HTTP to {address.origin}. Use https://.")
    if "\n" in secret:
        raise RepositoryUnusable(
            "The credential has several lines, like an SSH key, but this address needs `token` or `user:token`. "
            "Store a token, or give the repository's SSH address."
        )
    user, password = secret.split(":", 1) if ":" in secret else ("x-access-token", secret)
    conceal(password, f"{user}:{password}")
    # The helper answers for this origin alone, wherever a redirect leads.
    config[f"credential.{address.origin}.helper"] = _HELPER
    return git.using(config=config, env={"GIT_ALLOW_PROTOCOL": scheme, "DOMO_USER": user, "DOMO_PASSWORD": password})


@contextmanager
def over_ssh(git: Git, url: str, key: str | None, known_hosts: Path) -> Iterator[Git]:
    if key is None:
        raise RepositoryUnusable(f"{url} needs a credential. Store a private key as a secret, and name it.")
    if "PRIVATE KEY-----" not in key:
        raise RepositoryUnusable(
            "The credential is not a private key, which an SSH address needs. "
            "Store the key's file (not the .pub one), or give the repository's https:// address for a token."
        )
    # The key stays in memory. ssh closes the descriptors that it inherits, so it opens ours through /proc.
    with os.fdopen(os.memfd_create("key"), "w") as file:
        os.fchmod(file.fileno(), 0o600)
        print(key, file=file, flush=True)  # ssh rejects a key that lacks its final newline, which the vault trims.
        hosts = str(known_hosts).replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
        identity = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        options = (*_SSH_OPTIONS, f"IdentityFile={identity}", f'UserKnownHostsFile="{hosts}"')
        command = shlex.join(["ssh", "-F", os.devnull, *(f"-o{option}" for option in options)])
        yield git.using(
            config={"remote.origin.url": url}, env={"GIT_ALLOW_PROTOCOL": "ssh", "GIT_SSH_COMMAND": command}
        )
