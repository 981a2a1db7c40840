"""The hub's settings."""

from domo_runtime.settings import StatefulSettings


class HubSettings(StatefulSettings):
    pass
