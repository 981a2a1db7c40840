"""What the parts of a stack use."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from bench.stack import Stack


def memory(stack: Stack, fields: tuple[str, ...] = ("Pss",)) -> dict[str, float]:
    """In MB, adding up these fields of `/proc/PID/smaps_rollup`. PSS divides a shared page among its users."""
    parts: Counter[str] = Counter()
    for process in stack.processes:
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            lines = [line.split() for line in Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()]
            parts[_part(stack, process)] += sum(int(line[1]) for line in lines if line[0].rstrip(":") in fields)
    return {part: round(kib * 1024 / 1e6, 1) for part, kib in parts.items()}


class ProcessorTime:
    """Adds up what a stack spends while it is `counting`."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._seconds: Counter[str] = Counter()

    @contextmanager
    def counting(self) -> Iterator[None]:
        before = self._so_far()
        yield
        self._seconds.update(self._so_far() - before)

    def milliseconds_per(self, count: float) -> dict[str, float]:
        return {part: round(seconds * 1000 / count, 2) for part, seconds in sorted(self._seconds.items())}

    def _so_far(self) -> Counter[str]:
        parts: Counter[str] = Counter()
        for process in self._stack.processes:
            with suppress(psutil.NoSuchProcess):
                part, times = _part(self._stack, process), process.cpu_times()
                parts[part] += times.user + times.system
                ended_children = part if part == "PostgreSQL" else f"programs of the {part}"
                parts[ended_children] += times.children_user + times.children_system
        return parts


def _part(stack: Stack, process: psutil.Process) -> str:
    if process == stack.process:
        return "services"
    servers = {"postgres": "PostgreSQL", "nats-server": "NATS"}
    return servers.get(process.name(), "sandbox" if process.ppid() == stack.process.pid else "programs of the sandbox")
