"""Where a submodule is fetched from, and whether the project's credential goes along. No I/O."""

import re
from functools import partial
from typing import NamedTuple

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.projects import Project
from domo_contracts.repositories import Remote
from domo_train.remotes.addresses import Http, Local, Ssh, parse_address

_URL = re.compile(r"(?P<start>(?P<scheme>\w+)://(?:[^/@]*@)?(?P<host>\[.*?\]|[^/:]*)(?::(?P<port>\d+))?/?)(?P<path>.*)")
_SCP = re.compile(r"(?P<start>(?:[^/@:]*@)?(?P<host>\[.*?\]|[^/:]*):)(?P<path>.*)")
_USUAL_PORTS = {"http": 80, "https": 443, "ssh": 22}


class _Parts(NamedTuple):
    server: tuple[str, str, int]
    """The scheme, the host and the port."""
    start: str
    path: str


def _parts(address: Http | Ssh) -> _Parts:
    found = _URL.fullmatch(address.url) or _SCP.fullmatch(address.url)
    assert found
    scheme = found.groupdict().get("scheme", "ssh")
    port = int(found.groupdict().get("port") or _USUAL_PORTS[scheme])
    return _Parts((scheme, found["host"].lower(), port), found["start"], found["path"])


def resolved(url: str, parent: str) -> str:
    """As git reads `./` and `../`: from the address of the repository that holds the submodule."""
    if not url.startswith(("./", "../")):
        return url
    parent, joint = parent.rstrip("/"), "/"
    while url.startswith(("./", "../")):
        step, url = url.split("/", 1)
        if step == "..":
            cut = max(parent.rfind("/"), parent.rfind(":") if "/" not in parent else -1, 0)
            parent, joint = parent[:cut], parent[cut : cut + 1] or "/"
    return f"{parent}{joint}{url}"


def remote_for(project: Project, url: str) -> Remote:
    """The credential goes only to the server that it was stored for. Raises `RepositoryUnusable`."""
    # Some hosts put a user's name into their clone addresses.
    address = parse_address(re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url))
    home = parse_address(project.repo)
    if isinstance(address, Local):
        return Remote(repo=str(address.path), base=None, credential=None)
    if not isinstance(home, Local):
        ours, theirs = _parts(home), _parts(address)
        scheme, host, port = theirs.server
        # A forge serves the same repositories by HTTPS and by SSH, and the credential opens only one of the two.
        other_way = host == ours.server[1] and port == _USUAL_PORTS[scheme] and type(address) is not type(home)
        trusted = partial(Remote, base=None, credential=project.credential, forge_access=project.forge_access)
        if other_way or (theirs.server == ours.server and isinstance(address, Http)):
            return trusted(repo=ours.start + theirs.path.lstrip("/"))
        if theirs.server == ours.server:
            return trusted(repo=address.url)
    if isinstance(address, Ssh):
        raise RepositoryUnusable(f"{url} needs an SSH key, and the project's credential is not for that server.")
    return Remote(repo=address.url, base=None, credential=None)


def is_local(repo: str) -> bool:
    return isinstance(parse_address(repo), Local)


def is_at_home(project: Project, remote: Remote) -> bool:
    """It is on the project's own server."""
    home, address = parse_address(project.repo), parse_address(remote.repo)
    if isinstance(home, Local) or isinstance(address, Local):
        return False
    return _parts(home).server == _parts(address).server
