"""A service as a process of its own: what `python -m domo_SERVICE` does."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import SettingsError

from domo_contracts.errors import Unavailable
from domo_runtime import logs
from domo_runtime.lifecycle import CannotStart, until_signalled
from domo_runtime.monitoring import monitored
from domo_runtime.settings import ServiceSettings, Settings

Kind = TypeVar("Kind", bound=Settings)
Own = TypeVar("Own", bound=ServiceSettings)


def run_service(kind: type[Own], running: Callable[[Own], AbstractAsyncContextManager[object]]) -> None:
    """Run until a signal, and exit 0. If the service cannot start, say why and exit 1."""

    @asynccontextmanager
    async def service(settings: Own) -> AsyncIterator[None]:
        async with running(settings), monitored(settings.metrics_host, settings.metrics_port):
            yield

    with exiting_plainly():
        settings = read_settings(kind)
        logs.configure(settings.log_level)
        asyncio.run(until_signalled(service(settings)))


@contextmanager
def exiting_plainly() -> Iterator[None]:
    """What the operator can mend ends the process with a sentence, not with a traceback."""
    try:
        yield
    except (CannotStart, Unavailable) as error:
        sys.exit(str(error))


def read_settings(kind: type[Kind]) -> Kind:
    """From `DOMO_*` variables, or else from files named `domo_*` in the folder of secrets."""
    folder = os.environ.get("DOMO_SECRETS_DIR") or "/run/secrets"
    try:
        return kind(_secrets_dir=folder if os.access(folder, os.R_OK) else None)
    except ValidationError as error:
        faults = (
            f"DOMO_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        )
        raise CannotStart(f"The settings are wrong. {' '.join(faults)}") from None
    except SettingsError as error:
        raise CannotStart(f"The settings cannot be read: {error}: {error.__cause__}") from None
