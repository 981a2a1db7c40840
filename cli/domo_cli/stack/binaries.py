"""Finds the system's servers, which distributions keep off an ordinary user's PATH."""

import os
import shutil
from pathlib import Path

from domo_runtime.lifecycle import CannotStart

_POSTGRES_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "usr/libexec/postgresql*")


def _missing(what: str, package: str) -> CannotStart:
    return CannotStart(f"{what} is not installed. On Debian and Ubuntu: sudo apt-get install {package}")


def git() -> Path:
    if found := shutil.which("git"):
        return Path(found)
    raise _missing("git", "git")


def nats_server() -> Path:
    if found := shutil.which(
        "nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    ):
        return Path(found)
    raise _missing("nats-server", "nats-server")


def postgres_folder(version: str | None = None) -> Path:
    """The folder with `postgres` and `initdb`: of the major version that existing data needs, or else the newest."""

    def major(folder: Path) -> str:
        return "".join(filter(str.isdigit, str(folder)))

    packaged = [folder for pattern in _POSTGRES_FOLDERS for folder in Path("/").glob(pattern)]
    packaged.sort(key=lambda folder: (major(folder) == version, int(major(folder) or 0)), reverse=True)
    on_path = [Path(found).resolve().parent] if (found := shutil.which("postgres")) else []
    needed = [folder for folder in packaged if major(folder) == version]
    for folder in (*needed, *on_path, *packaged):
        if (folder / "postgres").exists() and (folder / "initdb").exists():
            return folder
    raise _missing("PostgreSQL's server", "postgresql")
