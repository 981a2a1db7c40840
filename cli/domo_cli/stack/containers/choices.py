"""The operator's settings in `.env`, as far as they shape the containers' credentials and addresses."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator
from pydantic_settings import NoDecode

from domo_cli.addresses import address
from domo_cli.failure import Failure
from domo_cli.stack.ports import local_url
from domo_runtime.lifecycle import CannotStart
from domo_runtime.settings import Settings


def _url(typed: str) -> str:
    try:
        return address(typed)
    except Failure as failure:
        raise ValueError(str(failure).removesuffix(".")) from None


def _ports(typed: object) -> object:
    if not isinstance(typed, str):
        return typed
    if not (found := re.fullmatch(r"(\d+)(?:-(\d+))?", typed.strip())):
        raise ValueError("Give a port, or a range such as 7816-7817")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _host_name(typed: str) -> str:
    try:
        return str(ipaddress.ip_address(typed))
    except ValueError:
        if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)*", name := typed.lower().removesuffix(".")):
            raise ValueError("Give a host name or an IP address, without a scheme or a port") from None
        return name


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("Give an absolute path")
    return path


def _postgres_url(url: SecretStr) -> SecretStr:
    scheme, _, rest = url.get_secret_value().strip().partition("://")
    if scheme not in ("postgres", "postgresql") or not re.fullmatch(r"[^/]+@[^/]+/[^/?]+(\?.*)?", rest):
        raise ValueError("Give postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any / in the password as %2F")
    return SecretStr(f"postgresql://{rest}")


Url = Annotated[str, AfterValidator(_url)]
Ports = Annotated[range, NoDecode, BeforeValidator(_ports)]


class Choices(Settings):
    url: Url | None = None
    host: str = "127.0.0.1"
    port: Ports = range(7806, 7807)
    gateways: int = Field(default=1, ge=1)
    door_url: Url | None = None
    door_host: str = "127.0.0.1"
    door_port: Ports = range(7807, 7808)
    doors: int = Field(default=1, ge=1)
    repos: Annotated[Path, AfterValidator(_absolute)] | None = None
    postgres_url: Annotated[SecretStr, AfterValidator(_postgres_url)] | None = None
    """An administrator's, on a server outside the stack."""
    nats_url: str | None = None
    """Servers outside the stack."""
    nats_public_name: Annotated[str, AfterValidator(_host_name)] | None = None
    """What other machines call this one. Setting it publishes the stack's own NATS."""
    nats_port: int = 4222

    @model_validator(mode="after")
    def _a_port_for_each_copy(self) -> Self:
        for copies, ports, url, name, prefix in (
            (self.gateways, self.port, self.url, "DOMO_GATEWAYS", "DOMO"),
            (self.doors, self.door_port, self.door_url, "DOMO_DOORS", "DOMO_DOOR"),
        ):
            if len(ports) != copies:
                example = f"{ports.start + 10}-{ports.start + 9 + copies}" if copies > 1 else ports.start
                raise CannotStart(f"{name} is {copies}, and each copy takes one port. Set {prefix}_PORT={example}.")
            if copies > 1 and not url:
                raise CannotStart(f"{name} is {copies}. Set {prefix}_URL to the proxy that spreads requests over them.")
        return self

    @property
    def gateway_address(self) -> str:
        return self.url or local_url(self.host, self.port.start)

    @property
    def door_address(self) -> str:
        return self.door_url or local_url(self.door_host, self.door_port.start)
