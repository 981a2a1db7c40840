"""The engine's settings."""

from pydantic import Field, SecretStr

from domo_runtime.settings import StatefulSettings


class EngineSettings(StatefulSettings):
    url: str
    """The gateway's public address, for the links in notifications."""
    host_key: SecretStr
    """Seals the channels' URLs. It is not the vault's key, so that a locked vault can be reported."""
    notify_seconds: float = Field(default=5, gt=0)
    """How long an inbox item must stay open before it is told of. The waits between tries double from this."""
    lease_seconds: float = 30
    """How long a sandbox may be silent before its orders are offered again."""
    sandbox_lost_seconds: float = Field(default=3600, gt=0)
    """How long a sandbox may be silent, while another answers, before its queues go on elsewhere."""
