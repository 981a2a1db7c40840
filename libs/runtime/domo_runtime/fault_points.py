"""Named moments between a commit and its outside effect, at which a crash test can kill or freeze the process.

No setting arms them: they do nothing unless the program that started the service has called `arm_from`, as the chaos
run does. Then a file in that folder arms the point of its name, once. It holds `SIGKILL` or `SIGSTOP`, and is renamed
to `NAME.fired` just before the signal.
"""

import signal
from pathlib import Path

import structlog

log = structlog.get_logger(__name__)

_folder: Path | None = None


def arm_from(folder: Path) -> None:
    global _folder
    _folder = folder


def fault_point(*name: str) -> None:
    if _folder is None:
        return
    armed = _folder / ".".join(name)
    try:
        number = signal.Signals[armed.read_text().strip()]
        armed.rename(f"{armed}.fired")
    except FileNotFoundError:
        return
    log.warning("fault point", point=armed.name, signal=number.name)
    signal.raise_signal(number)
