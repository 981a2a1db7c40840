"""The engine's settings."""

from domo_runtime.settings import StatefulSettings


class EngineSettings(StatefulSettings):
    lease_seconds: float = 30
    """How long a sandbox may be silent before its orders are offered again."""
