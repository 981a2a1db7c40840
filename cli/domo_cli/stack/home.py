"""The folder that holds all of a stack's state, and the passwords that its parts give each other."""

import fcntl
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from domo_runtime.lifecycle import CannotStart

_PASSWORDS = "passwords.json"
_LOCK = "lock"
_FOLDERS = ("logs", "nats", "postgres", "run", "sandbox", "train")


def default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "maggiordomo"


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and readable by its owner alone."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


@dataclass(frozen=True)
class Home:
    path: Path

    def folder(self, name: str) -> Path:
        """A part's own folder."""
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def password(self, name: str) -> str:
        """Generated the first time that it is asked for."""
        if name not in self._passwords():
            self.keep_password(name, secrets.token_hex(24))
        return self._passwords()[name]

    def keep_password(self, name: str, value: str) -> None:
        write_private(self.path / _PASSWORDS, json.dumps(self._passwords() | {name: value}, indent=2))

    def _passwords(self) -> dict[str, str]:
        file = self.path / _PASSWORDS
        return json.loads(file.read_text()) if file.exists() else {}


@contextmanager
def occupied(path: Path) -> Iterator[Home]:
    """Only one stack at a time runs in a home. The kernel frees the lock however the process ends."""
    path = path.expanduser().resolve()
    if os.pathsep in str(path):
        raise CannotStart(f"{path} has a '{os.pathsep}', and so cannot be on a worker's PATH. Give another --home.")
    try:
        # The lock is the first thing that a stack makes.
        if not (path / _LOCK).exists() and (theirs := [name for name in _FOLDERS if (path / name).exists()]):
            raise CannotStart(
                f"{path} is not a stack's home, and the stack would take over its `{theirs[0]}`. "
                "Give a new or empty folder with --home."
            )
        # Others may pass through, as PostgreSQL's and the workers' users must, but nothing inside is open to them.
        path.mkdir(mode=0o711, parents=True, exist_ok=True)
        lock = (path / _LOCK).open("a")
    except OSError as error:
        raise CannotStart(
            f"Cannot use {path} as the home folder: {error.strerror}. Give another with --home."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"Another `domo up` is running in {path}. Stop it, or give another --home.") from None
        yield Home(path)
