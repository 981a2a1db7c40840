"""The train's settings."""

from pathlib import Path

from domo_runtime.settings import StatefulSettings


class TrainSettings(StatefulSettings):
    train_dir: Path
    """Holds a repository for each project."""
    train_host: str = "127.0.0.1"
    train_port: int
    """Where git is served to the door."""
