"""The settings that services share. Each field is read from the `DOMO_*` variable of its name."""

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DOMO_", frozen=True, hide_input_in_errors=True)

    nats_url: str
    nats_password: SecretStr
    """The user is the service's name."""


class StatefulSettings(ServiceSettings):
    database_url: SecretStr
    """`postgresql://ROLE:PASSWORD@HOST:PORT/DATABASE`, with the service's own role."""
