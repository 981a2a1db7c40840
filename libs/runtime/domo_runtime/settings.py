"""The settings that services share. Each field is read from the `DOMO_*` variable of its name."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, FilePath, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    # Compose passes a variable that the operator has not set as an empty one.
    model_config = SettingsConfigDict(env_prefix="DOMO_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True)


class ServiceSettings(Settings):
    nats_url: str
    """`nats://HOST:PORT` or `tls://HOST:PORT`. The servers of a cluster are separated by commas."""
    nats_password: SecretStr
    """The user is the service's name."""
    nats_ca_file: FilePath | None = None
    """The authority that signed the servers' certificates, if the system does not trust it. It makes TLS a must."""
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    """Where the process serves `/metrics` and `/healthz`."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @field_validator("nats_url")
    @classmethod
    def _tidy_servers(cls, text: str) -> str:
        urls = text.replace(",", " ").split()
        servers = [urlsplit(url) for url in urls]
        if not servers or any(s.scheme not in ("nats", "tls") or not s.hostname or s.port == 0 for s in servers):
            raise ValueError("Give nats://HOST:PORT or tls://HOST:PORT, or several with commas between them")
        if any("@" in server.netloc for server in servers):
            raise ValueError("Leave the user and the password out of the address, and set DOMO_NATS_PASSWORD")
        return ",".join(urls)


class StatefulSettings(ServiceSettings):
    database_url: SecretStr
    """`postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE`, with the service's own role."""
    nats_replicas: int = Field(default=1, ge=1, le=5)
    """How many servers of a cluster keep the service's stream."""
