"""Agora's settings."""

from domo_runtime.settings import StatefulSettings


class AgoraSettings(StatefulSettings):
    pass
