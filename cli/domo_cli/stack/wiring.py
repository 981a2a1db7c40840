"""Gives each service its settings: its own passwords, its own folder, and where the others are."""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from domo_agora.settings import AgoraSettings
from domo_cli.stack.children import Program
from domo_cli.stack.home import Home
from domo_cli.stack.nats import nats_password
from domo_cli.stack.ports import free_port, local_url
from domo_contracts.calls import AGORA, DOOR, EGRESS, ENGINE, GATEWAY, HUB, SANDBOX, TRAIN, VAULT, Service
from domo_contracts.catalog import STATEFUL
from domo_door.settings import DoorSettings
from domo_egress.settings import EgressSettings
from domo_engine.settings import EngineSettings
from domo_gateway.settings import GatewaySettings
from domo_hub.settings import HubSettings
from domo_runtime.provision import provision, role_url
from domo_train.settings import TrainSettings
from domo_vault.settings import VaultSettings

_CAGE = ("DOMO_LANDLOCK_ABI", "DOMO_PRIVATE_NETWORK")


@dataclass(frozen=True)
class Options:
    """What the operator chooses."""

    home: Path
    host: str = "127.0.0.1"
    port: int = 7806
    door_host: str = "127.0.0.1"
    door_port: int = 7807
    url: str | None = None
    door_url: str | None = None
    passphrase_file: Path | None = None
    log_level: str = "info"
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    @property
    def metrics_ports(self) -> tuple[int, ...]:
        """This process's, and the sandbox's."""
        return (self.metrics_port, self.metrics_port + 1) if self.metrics_port else ()


@dataclass(frozen=True)
class Wiring:
    options: Options
    home: Home
    admin_url: str = field(repr=False)
    nats_url: str
    server_ports: tuple[int, ...]
    train_port: int = field(default_factory=free_port)
    egress_port: int = field(default_factory=free_port)

    @property
    def url(self) -> str:
        """Where the operator reaches the gateway."""
        return self.options.url or local_url(self.options.host, self.options.port)

    def provision(self) -> None:
        provision(self.admin_url, {service: self.home.password(f"postgres {service}") for service in STATEFUL})

    def database_url(self, service: Service) -> SecretStr:
        return SecretStr(role_url(self.admin_url, service, self.home.password(f"postgres {service}")))

    def nats_password(self, service: Service) -> SecretStr:
        return SecretStr(nats_password(self.home, service))

    def vault(self) -> VaultSettings:
        return VaultSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(VAULT),
            database_url=self.database_url(VAULT),
            passphrase_file=self.options.passphrase_file,
        )

    def engine(self) -> EngineSettings:
        return EngineSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(ENGINE),
            database_url=self.database_url(ENGINE),
            url=self.url,
            host_key=SecretStr(self.home.password("host key")),
        )

    def train(self) -> TrainSettings:
        return TrainSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(TRAIN),
            database_url=self.database_url(TRAIN),
            train_dir=self.home.folder("train"),
            train_host="127.0.0.1",
            train_port=self.train_port,
        )

    def agora(self) -> AgoraSettings:
        return AgoraSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(AGORA),
            database_url=self.database_url(AGORA),
        )

    def hub(self) -> HubSettings:
        return HubSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(HUB),
            database_url=self.database_url(HUB),
        )

    def gateway(self) -> GatewaySettings:
        return GatewaySettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(GATEWAY),
            host=self.options.host,
            port=self.options.port,
            url=self.options.url,
            door_url=self.options.door_url or local_url(self.options.door_host, self.options.door_port),
        )

    def door(self) -> DoorSettings:
        return DoorSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(DOOR),
            door_host=self.options.door_host,
            door_port=self.options.door_port,
            door_url=self.options.door_url,
            train_url=local_url("127.0.0.1", self.train_port),
        )

    @property
    def _closed_ports(self) -> tuple[int, ...]:
        """Those of the stack that no worker has any business with."""
        return (self.options.port, self.train_port, *self.server_ports, *self.options.metrics_ports)

    def egress(self) -> EgressSettings:
        return EgressSettings(
            nats_url=self.nats_url,
            nats_password=self.nats_password(EGRESS),
            egress_host="127.0.0.1",
            egress_port=self.egress_port,
            stack_ports=(self.options.door_port, *self._closed_ports),
        )

    def sandbox(self) -> Program:
        """It gets the operator's environment, to find the agents' CLIs, but of our settings only its own."""
        options = self.options
        private = [self.home.path, *([options.passphrase_file.resolve()] if options.passphrase_file else [])]
        env = {name: value for name, value in os.environ.items() if name in _CAGE or not name.startswith("DOMO_")} | {
            "DOMO_NATS_URL": self.nats_url,
            "DOMO_NATS_PASSWORD": nats_password(self.home, SANDBOX),
            "DOMO_SANDBOX_DIR": str(self.home.path / "sandbox"),
            "DOMO_DOOR_URL": local_url(options.door_host, options.door_port),
            "DOMO_EGRESS_URL": local_url("127.0.0.1", self.egress_port),
            "DOMO_STACK_PORTS": json.dumps(self._closed_ports),
            "DOMO_PRIVATE_PATHS": json.dumps([str(path) for path in private]),
            "DOMO_LOG_LEVEL": options.log_level,
            "DOMO_METRICS_HOST": options.metrics_host,
            "DOMO_METRICS_PORT": str(options.metrics_ports[1]) if options.metrics_ports else "",
        }
        return Program("sandbox", (sys.executable, "-I", "-m", "domo_sandbox"), env)
