import socket

import pytest

from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.sites import sites


@pytest.fixture
def pair():
    """Two sites on one port."""
    with sites("127.0.0.2", "127.0.0.3") as made:
        yield made


class Names(dict):
    """Each name's addresses. `asked` has every look-up of a name, and none leaves the process."""

    def __init__(self):
        self.asked = []
        self._real = socket.getaddrinfo

    def look_up(self, host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name is None or name.startswith("127.0.0."):
            return self._real(host, *arguments, **options)
        self.asked.append(name)
        if name not in self:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [answer for address in self[name] for answer in self._real(address, *arguments, **options)]


@pytest.fixture
def names(monkeypatch):
    names = Names()
    monkeypatch.setattr(socket, "getaddrinfo", names.look_up)
    return names
