"""The environment of a service that runs as a process of its own."""

import json

from pydantic import SecretStr


def environment(settings, folder):
    """Secrets go into files, and the rest into variables."""
    folder.mkdir(exist_ok=True)
    env = {"DOMO_SECRETS_DIR": str(folder)}
    for name in settings.model_fields_set:
        if isinstance(value := getattr(settings, name), SecretStr):
            (folder / f"domo_{name}").write_text(value.get_secret_value() + "\n")
        elif isinstance(value, tuple):
            env[f"DOMO_{name.upper()}"] = json.dumps(value)
        else:
            env[f"DOMO_{name.upper()}"] = "" if value is None else str(value)
    return env
