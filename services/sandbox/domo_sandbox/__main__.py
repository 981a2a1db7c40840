"""Runs the sandbox service, with its settings in `DOMO_*` variables."""

import asyncio
import sys

from pydantic import ValidationError

from domo_contracts.errors import InvalidInput, Unavailable
from domo_runtime import logs
from domo_runtime.lifecycle import CannotStart, until_signalled
from domo_sandbox.main import running
from domo_sandbox.settings import SandboxSettings

if __name__ == "__main__":
    try:
        settings = SandboxSettings()
    except ValidationError as error:
        sys.exit(f"The sandbox's DOMO_* variables are wrong. {InvalidInput.describing(error.errors()).detail}")
    logs.configure(settings.log_level)
    try:
        asyncio.run(until_signalled(running(settings)))
    except (CannotStart, Unavailable) as error:
        sys.exit(str(error))
