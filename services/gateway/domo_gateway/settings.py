"""The gateway's settings."""

from domo_runtime.settings import ServiceSettings


class GatewaySettings(ServiceSettings):
    host: str = "127.0.0.1"
    port: int = 7806
    url: str | None = None
    """The public address, if it is not the one listened on."""
    door_url: str = "http://127.0.0.1:7807"
    """Where agents on other machines reach the door."""
