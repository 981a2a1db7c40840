"""Generates the stack's credentials once, and at each start gives every container its own and no others."""

import ipaddress
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path

from domo_cli.stack.containers.certificates import Authority
from domo_cli.stack.containers.choices import Choices
from domo_cli.stack.containers.shares import DOOR_PORT, NATS_PORT, SHARES, BusAccess, egress_files, fill, sandbox_files
from domo_cli.stack.home import Home
from domo_cli.stack.nats import nats_configuration, nats_password
from domo_contracts.calls import DOOR, EGRESS, ENGINE, GATEWAY, SANDBOX, Service
from domo_contracts.catalog import STATEFUL
from domo_runtime.provision import role_url

_KEPT = Path("/var/lib/domo/credentials")
_TRAIN = Path("/var/lib/domo/train")
_GIVEN_AUTHORITY = Path("/run/nats-ca.pem")
_SERVICE_USER = 10001


class Credentials:
    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        self.home = Home(_KEPT)
        self._authority = Authority(_KEPT / "authority.pem")

    def bus_access(self, service: Service, own_url: str = f"tls://nats:{NATS_PORT}") -> BusAccess:
        """`own_url` is where that service finds the stack's own NATS, if it has one."""
        password = nats_password(self.home, service)
        if self.choices.nats_url:
            return BusAccess(url=self.choices.nats_url, password=password, authority=_GIVEN_AUTHORITY.read_text())
        return BusAccess(url=own_url, password=password, authority=self._authority.certificate)

    def distribute(self) -> None:
        choices = self.choices
        admin_password = self.home.password("postgres admin")
        admin_url = f"postgresql://postgres:{admin_password}@postgres:5432/postgres"
        if choices.postgres_url:
            admin_url = choices.postgres_url.get_secret_value()
        passwords = {service: self.home.password(f"postgres {service}") for service in STATEFUL}
        urls = {service: role_url(admin_url, service, password) for service, password in passwords.items()}

        shares = {service: self.bus_access(service).files() for service in Service}
        for service, url in urls.items():
            shares[service]["domo_database_url"] = url
        shares[ENGINE] |= {"domo_url": choices.gateway_address, "domo_host_key": _host_key()}
        # The proxy's connections come from Docker's bridge. On a loopback port, nobody else's do.
        proxies = "*" if ipaddress.ip_address(choices.host).is_loopback else "127.0.0.1"
        shares[GATEWAY] |= {"domo_url": choices.gateway_address, "proxies": proxies}
        for service in (GATEWAY, DOOR):
            shares[service]["domo_door_url"] = choices.door_address
        shares[SANDBOX] = sandbox_files("local", self.bus_access(SANDBOX), f"http://door:{DOOR_PORT}", choices.port)
        shares[EGRESS] = egress_files(self.bus_access(EGRESS), (*choices.port, *choices.door_port, choices.nats_port))

        for service, files in shares.items():
            fill(service, files)
        fill("postgres", {"password": admin_password})
        fill("nats", self._nats_files())
        fill("init", {"domo_admin_url": admin_url, "domo_role_passwords": json.dumps(passwords)})
        fill("backup", {f"domo_{service}_database_url": url for service, url in urls.items()})

    def _nats_files(self) -> dict[str, str]:
        configuration = nats_configuration(self.home, f"0.0.0.0:{NATS_PORT}", Path("/tmp"), can_sync=True) | {
            "http": "127.0.0.1:8222",
            "tls": {"cert_file": "/run/secrets/server.pem", "key_file": "/run/secrets/server.pem", "timeout": 10},
        }
        return {
            "server.conf": json.dumps(configuration, indent=2),
            "server.pem": self._authority.issue(filter(None, ("nats", self.choices.nats_public_name))),
        }


def _host_key() -> str:
    """It is kept in the engine's share alone, where a restore puts the archive's."""
    file = SHARES / ENGINE / "domo_host_key"
    return file.read_text() if file.exists() else secrets.token_hex(24)


def give_train_its_folder(*, as_root: bool) -> None:
    """Its user depends on DOMO_REPOS, and git refuses a repository that is another user's."""
    owner = 0 if as_root else _SERVICE_USER
    for folder, _, names in os.walk(_TRAIN):
        for path in (Path(folder), *(Path(folder, name) for name in names)):
            with suppress(FileNotFoundError):  # The train may be running.
                if path.lstat().st_uid != owner:
                    os.lchown(path, owner, owner)
