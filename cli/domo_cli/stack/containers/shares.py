"""A container's share: the volume that it sees as /run/secrets, in which a file `domo_x` is the setting `DOMO_X`."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from domo_cli.stack.home import write_private
from domo_contracts.values import Model

SHARES = Path("/shares")
NATS_PORT, DOOR_PORT, _METRICS_PORT = 4222, 7807, 9464


class BusAccess(Model):
    url: str
    password: str
    authority: str
    """A certificate, or nothing if the system's authorities will do."""

    def files(self) -> dict[str, str]:
        trust = {"domo_nats_ca_file": "/run/secrets/nats-ca.pem", "nats-ca.pem": self.authority}
        return {"domo_nats_url": self.url, "domo_nats_password": self.password, **(trust if self.authority else {})}


def sandbox_files(name: str, bus: BusAccess, door_url: str, closed_ports: Iterable[int]) -> dict[str, str]:
    return _closing(bus, closed_ports) | {"domo_sandbox_name": name, "domo_door_url": door_url}


def egress_files(bus: BusAccess, closed_ports: Iterable[int]) -> dict[str, str]:
    """A project may list a private range that takes in egress's neighbours, so their ports are closed as well."""
    return _closing(bus, (*closed_ports, DOOR_PORT, _METRICS_PORT))


def _closing(bus: BusAccess, ports: Iterable[int]) -> dict[str, str]:
    nats_ports = (urlsplit(server).port or NATS_PORT for server in bus.url.replace(",", " ").split())
    return bus.files() | {"domo_stack_ports": json.dumps(sorted({*nats_ports, *ports}))}


def fill(container: str, files: Mapping[str, str]) -> None:
    """Leave exactly these files there. Any user may read them, since only that container has the volume."""
    folder = SHARES / container
    for name, text in files.items():
        write_private(folder / name, text)
        (folder / name).chmod(0o644)
    for file in folder.iterdir():
        if file.name not in files:
            file.unlink()
