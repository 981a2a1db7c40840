"""Reads a project's `repo`. Whatever is not one of the known forms is refused, so git never has to guess."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from domo_contracts.errors import RepositoryUnusable

_HOST = r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"
_LOGIN = rf"(?:\w[\w.+@-]*@)?{_HOST}"
_PORT = r"(?::\d{1,5})?"
_FORMS = "Give an absolute path, an https:// URL, an ssh:// URL or user@host:path."


@dataclass(frozen=True)
class Local:
    path: Path


@dataclass(frozen=True)
class Http:
    url: str

    @property
    def origin(self) -> str:
        return "/".join(self.url.split("/")[:3])

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


@dataclass(frozen=True)
class Ssh:
    url: str


def parse_address(repo: str) -> Local | Http | Ssh:
    if repo.startswith("/"):
        return Local(Path(repo))
    if scheme := re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", repo):
        url = scheme[0].lower() + repo[scheme.end() :]
        if file := re.fullmatch(r"file://(?:localhost)?(/.*)", url):
            return Local(Path(unquote(file[1])))
        if re.fullmatch(rf"https?://{_HOST}{_PORT}(/[^\s?#]*)?", url):
            return Http(url)
        if re.fullmatch(rf"ssh://{_LOGIN}{_PORT}/.+", url):
            return Ssh(url)
    elif re.fullmatch(rf"{_LOGIN}:[^:-].*", repo):
        return Ssh(repo)
    elif ":" not in repo.partition("/")[0] and not repo.startswith("-"):
        raise RepositoryUnusable(f"{repo!r} is a relative path, and the train does not run in your folder. {_FORMS}")
    raise RepositoryUnusable(f"{repo!r} is not an address that the train can use. {_FORMS}")
