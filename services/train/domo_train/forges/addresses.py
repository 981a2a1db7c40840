"""Finds a repository's name, and the address of its forge's API, from the address that git uses."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.forges import ForgeAccess, ForgeKind, usual_forge
from domo_train.remotes.addresses import Http, Local, parse_address


@dataclass(frozen=True)
class Location:
    api: str
    owner: str
    name: str

    @property
    def path(self) -> str:
        """Below the API."""
        return f"/repos/{quote(self.owner, safe='')}/{quote(self.name, safe='')}"

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"


def locate(access: ForgeAccess) -> Location:
    """Raises `RepositoryUnusable`, also for an API to which the token must not go."""
    address = parse_address(access.repo)
    if isinstance(address, Local):
        raise RepositoryUnusable(f"{access.repo} is a folder, which has no pull requests. Set `forge` to none.")
    parts = urlsplit(address.url if "://" in address.url else re.sub(r"^(.*\]|[^:]*):/?", r"ssh://\1/", address.url))
    *folders, owner, name = ["", *unquote(parts.path).strip("/").removesuffix(".git").split("/")]
    if not owner or {owner, name} & {"", ".", ".."}:
        raise RepositoryUnusable(f"{access.repo} does not end in OWNER/NAME, as a forge's repository does.")

    host = parts.hostname or ""
    if access.kind is ForgeKind.GITHUB and usual_forge(access.repo) is ForgeKind.GITHUB:
        usual = f"https://api.{re.sub(r'^(www|ssh)[.](?=github)', '', host)}"
    elif isinstance(address, Http):
        usual = address.origin + quote("/".join(folders)) + _api_path(access.kind)
    else:
        usual = f"https://{f'[{host}]' if ':' in host else host}{_api_path(access.kind)}"

    api = _chosen(access.url, access.kind) if access.url else Http(usual)
    # By SSH the token is a secret of its own, stored for this API. By HTTPS it is the repository's.
    if isinstance(address, Http) and urlsplit(api.url).hostname not in (host, f"api.{host}", urlsplit(usual).hostname):
        raise RepositoryUnusable(
            f"The token for {host} is not sent to {api.origin}. Give a `forge_url` on the repository's host, or none."
        )
    if (port := re.search(r":(\d+)$", api.origin)) and int(port[1]) > 65535:
        raise RepositoryUnusable(f"{api.url!r} is not an address: there is no such port.")
    if api.url.startswith("http:") and not api.loopback:
        raise RepositoryUnusable(f"A token is not sent over plain HTTP to {api.origin}. Use https://.")
    return Location(api.url, owner, name)


def _api_path(kind: ForgeKind) -> str:
    return "/api/v3" if kind is ForgeKind.GITHUB else "/api/v1"


def _chosen(url: str, kind: ForgeKind) -> Http:
    """The server's own address is taken for that of its API."""
    address = parse_address(url)
    assert isinstance(address, Http)
    if re.search(r"^https?://api\.[^/]*$|/api/v\d+$", address.url, re.I):
        return address
    if address.url.lower() == "https://github.com":
        return Http("https://api.github.com")
    return Http(address.url + _api_path(kind))
