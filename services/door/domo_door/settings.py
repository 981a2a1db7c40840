"""The door's settings."""

from domo_runtime.settings import ServiceSettings


class DoorSettings(ServiceSettings):
    door_host: str = "127.0.0.1"
    door_port: int = 7807
    door_url: str | None = None
    """The public address, if it is not the one listened on."""
    train_url: str
    """Where the train serves git."""
