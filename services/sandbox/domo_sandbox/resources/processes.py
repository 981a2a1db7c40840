"""What a run's processes hold, read from /proc. Every function here blocks, and any process may vanish under it."""

import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

from domo_sandbox.cage.marks import process_ids

_FRESH_SECONDS = 0.5
_REST = 50
"""A listing of the machine's processes is used for this many times as long as it took to make."""
_DESCRIPTORS = 4096
"""Looked at in one process."""
_PRIVATE = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_SHARE = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_SHARED_MAPPING = re.compile(rb"^\S+ ...s \S+ (\w+):(\w+) (\d+).*\n(?:.*\n)*?Pss:\s+(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    threads: int


@dataclass(frozen=True)
class Footprint:
    """In bytes."""

    memory: Mapping[str, int]
    """By the name of what holds it. Under the limit it may be too high, as shared pages are then not told apart."""
    unlinked: int
    """Files on a disk that are deleted but open."""


class Census:
    """One listing of the machine's processes serves all runs. It is for one thread."""

    def __init__(self) -> None:
        self._children: dict[int, list[Process]] = {}
        self._stale_at = 0.0

    def below(self, supervisor: int) -> list[Process]:
        """Daemons and orphans too, since the supervisor inherits them."""
        if time.monotonic() >= self._stale_at:
            began = time.thread_time()
            self._children = _by_parent()
            self._stale_at = time.monotonic() + max(_FRESH_SECONDS, _REST * (time.thread_time() - began))
        found = list(self._children.get(supervisor, ()))
        for process in found:
            found += self._children.get(process.pid, ())
        return found


def _by_parent() -> dict[int, list[Process]]:
    children = defaultdict(list)
    for pid in process_ids():
        name, _, rest = _read(pid, "stat").partition(b"(")[2].rpartition(b")")
        if fields := rest.split(maxsplit=18):
            children[int(fields[1])].append(Process(pid, name.decode(errors="replace"), int(fields[17])))
    return children


def footprint(processes: Sequence[Process], most_memory: int) -> Footprint:
    """Pages of ordinary files do not count, since the kernel can drop them."""
    shm_device, shm_bytes = next(filter(None, map(_shared_memory, processes)), (None, 0))
    nameless = {(file.st_dev, file.st_ino): file.st_blocks * 512 for file in _nameless_files(processes)}
    unlinked = sum(size for (device, _), size in nameless.items() if device not in (shm_device, _memfd_device()))
    memory_files = {key: size for key, size in nameless.items() if key[0] == _memfd_device()}
    files = {"/dev/shm": shm_bytes, "files in memory": sum(memory_files.values())}

    def named(sizes: Sequence[int]) -> dict[str, int]:
        memory = defaultdict(int, files)
        for process, size in zip(processes, sizes, strict=True):
            memory[process.name] += size
        return memory

    def share(process: Process) -> int:
        if not (rollup := _read(process.pid, "smaps_rollup")):
            return _resident(process)  # A process can close that file to us, as ssh-agent does.
        size = _bytes(_SHARE.findall(rollup))
        for major, minor, inode, mapped in _SHARED_MAPPING.findall(
            _read(process.pid, "smaps") if any(files.values()) else b""
        ):
            device = os.makedev(int(major, 16), int(minor, 16))
            if device == shm_device or (device, int(inode)) in memory_files:
                size -= _bytes([mapped])
        return max(0, size)

    memory = named([_resident(process) for process in processes])
    # Sharing pages out walks every page table. It is done twice, as a child has all of its parent's until it executes.
    for _ in range(2):
        if sum(memory.values()) > most_memory:
            memory = named([share(process) for process in processes])
    return Footprint(memory, unlinked)


@cache
def _memfd_device() -> int:
    with os.fdopen(os.memfd_create("probe")) as file:
        return os.fstat(file.fileno()).st_dev


def _resident(process: Process) -> int:
    return _bytes(_PRIVATE.findall(_read(process.pid, "status")))


def _bytes(kilobytes: Sequence[bytes]) -> int:
    return 1024 * sum(map(int, kilobytes))


def _shared_memory(process: Process) -> tuple[int, int] | None:
    """The device of the run's own /dev/shm, and what it holds. No link is followed: a worker can change its root."""
    with suppress(OSError), ExitStack() as stack:
        folders = [os.open(f"/proc/{process.pid}/root", os.O_PATH)]
        stack.callback(lambda: list(map(os.close, folders)))
        for name in ("dev", "shm"):
            folders.append(os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folders[-1]))
        device = os.fstat(folders[-1]).st_dev
        if device not in (os.fstat(folders[-2]).st_dev, os.stat("/dev/shm").st_dev):  # noqa: PTH116
            facts = os.fstatvfs(folders[-1])
            return device, (facts.f_blocks - facts.f_bfree) * facts.f_frsize
    return None


def _nameless_files(processes: Sequence[Process]) -> Iterator[os.stat_result]:
    for process in processes:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in islice(descriptors, _DESCRIPTORS):
                with suppress(OSError):
                    file = descriptor.stat()  # The kernel's link to the open file, which no path is resolved for.
                    if file.st_nlink == 0 and stat.S_ISREG(file.st_mode):
                        yield file


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123  A Path costs more than the read.
            return file.readall()
    except OSError:
        return b""
