"""The sandbox's folder. Modes are always set outright, since the operator's umask may shut the workers' user out.

cache/PROJECT.git   the base alone, with its Git LFS files and the project's submodules
tool-caches/P.GEN/  one generation of the caches of project P's tools
work/QUEUE/         a queue's own workspace
work/QUEUE.NAME/    one for Agora's turns
aside/QUEUE-TIME/   a stale workspace with unsaved work
scratch/RUN/        a workspace for one run, or the repository of a hand-over
"""

import asyncio
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from domo_runtime.lifecycle import CannotStart
from domo_sandbox.cage.policy import worker_ids

_REMOVE = 'rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }'


@contextmanager
def occupied(path: Path) -> Iterator[Path]:
    """One sandbox at a time, since each begins by killing whatever ran here before it."""
    path = path.resolve()
    try:
        path.mkdir(parents=True, exist_ok=True)
        # This is the one gate against the machine's other users. Landlock parts the workers from each other.
        os.chown(path, -1, worker_ids()[1])
        path.chmod(0o710 if os.geteuid() == 0 else 0o700)
        lock = (path / "lock").open("a")
    except OSError as error:
        raise CannotStart(f"Cannot use {path} for workspaces: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"Another sandbox is running in {path}. Stop it, or give another folder.") from None
        yield path


def make_ours(folder: Path) -> Path:
    """A folder that workers may pass through."""
    if not folder.parent.exists():
        make_ours(folder.parent)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    return folder


def make_workers(folder: Path) -> None:
    """A worker cannot replace such a folder, since it has no right in the parent, but it can change its mode."""
    folder.mkdir(exist_ok=True)
    os.chown(folder, *worker_ids())
    folder.chmod(0o700)


def share(folder: Path) -> None:
    """Let workers read what we have put into a folder of ours."""
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another run's draft, in a cache.
            mode = path.lstat().st_mode
            if not stat.S_ISLNK(mode):
                path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)


async def remove(folder: Path) -> None:
    """Whatever a worker left in it: read-only folders, links, or more depth than `shutil.rmtree` can take."""
    if not folder.exists():
        return
    process = await asyncio.create_subprocess_exec(
        "/bin/sh", "-c", _REMOVE, "sh", folder, stdin=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
    )
    try:
        _, complaint = await process.communicate()
    finally:
        # Even if we are cancelled: the next run may make this folder again.
        await process.wait()
    if process.returncode:
        raise OSError(f"Cannot remove {folder}: {complaint[-500:].decode(errors='replace')}")
