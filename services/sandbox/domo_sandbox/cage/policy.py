"""The files that a worker may use, and the environment that it starts with."""

import os
import pwd
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GIVEN = "CAGE_"
"""The launcher's variable `CAGE_X` is the worker's `X`. So a value is in no argv, and cannot steer the launcher."""

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/proc", "/sys"),
    "/etc/resolv.conf",  # Often a link into /run.
)
_KEY_STORES = (
    *(".gnupg", ".ssh", ".password-store", ".local/share/gopass", ".config/gopass", ".local/share/keyrings"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh"),
    *(".config/maggiordomo", ".local/share/maggiordomo"),
    *(".aws", ".azure", ".config/gcloud", ".kube", ".docker/config.json"),
    *(".npmrc", ".pypirc", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"),
)
_MOVED_BY = {
    "GNUPGHOME": ".gnupg",
    "PASSWORD_STORE_DIR": ".password-store",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
}
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO"),
)
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_NOBODY = 65534
_AUTHOR, _ADDRESS = "Maggiordomo worker", "worker@maggiordomo.invalid"


def worker_ids() -> tuple[int, int]:
    """The user and the group that workers run as: ours, unless we are root."""
    return (_NOBODY, _NOBODY) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


def shell() -> str:
    """Bash if there is one, since people write their commands for it."""
    return "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


def key_stores() -> list[Path]:
    """Where the user who runs the stack may keep keys."""
    homes = {os.environ.get("HOME", "")}
    with suppress(KeyError):
        homes.add(pwd.getpwuid(os.geteuid()).pw_dir)
    stores = [Path(home, store) for home in homes if home for store in _KEY_STORES]
    for variable, usual in _MOVED_BY.items():
        if moved := os.environ.get(variable):
            stores += [Path(moved + store.removeprefix(usual)) for store in _KEY_STORES if store.startswith(usual)]
    return stores


def real(path: Path | str) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


class Policy(NamedTuple):
    """All paths are absolute."""

    folder: Path
    """Where the command starts."""
    home: Path
    tmp: Path
    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    private: Sequence[Path] = ()
    """Left out of any readable folder above them, as the key stores are."""
    path: Sequence[Path] = ()
    """First on PATH."""

    def arguments(self) -> list[str]:
        """The launcher's options for this policy."""
        lists = {"read": self.read, "write": self.write, "private": self.private, "path": self.path}
        singles = [f"--folder={self.folder}", f"--home={self.home}", f"--tmp={self.tmp}"]
        return singles + [f"--{name}={path}" for name, paths in lists.items() for path in paths]

    def only_reading(self, folder: Path) -> "Policy":
        return self._replace(read=(*self.read, folder), write=[path for path in self.write if path != folder])

    def readable(self) -> list[Path]:
        return [*map(Path, _SYSTEM), *self.read]

    def hidden(self) -> list[Path]:
        return [real(path) for path in (*self.private, *key_stores())]

    def environment(self) -> dict[str, str]:
        """Nothing of our own environment reaches the worker unless it is named here."""
        roots, hidden = [real(path) for path in (*self.readable(), *self.write)], self.hidden()

        def is_usable(value: str) -> bool:
            path = real(value)
            granted = value.startswith("/") and within(path, roots) and not within(path, hidden)
            return granted and os.access(path, os.F_OK)

        ours = (*os.environ.get("PATH", "").split(os.pathsep), *_USUAL_PATH)
        user = str(worker_ids()[0])
        with suppress(KeyError):
            user = pwd.getpwuid(worker_ids()[0]).pw_name
        return {
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "PATH": os.pathsep.join(dict.fromkeys([*map(str, self.path), *filter(is_usable, ours)])),
            "LANG": "C.UTF-8",
            "SHELL": shell(),
            "USER": user,
            "LOGNAME": user,
            "GIT_AUTHOR_NAME": _AUTHOR,
            "GIT_AUTHOR_EMAIL": _ADDRESS,
            "GIT_COMMITTER_NAME": _AUTHOR,
            "GIT_COMMITTER_EMAIL": _ADDRESS,
            "GIT_EDITOR": "true",  # Nobody is there to close one, as `git rebase --continue` would ask.
            **{name: os.environ[name] for name in _CERTIFICATES if is_usable(os.environ.get(name, ""))},
            **{name.removeprefix(GIVEN): value for name, value in os.environ.items() if name.startswith(GIVEN)},
        }


def carved(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    """All of `path` but what is hidden under it. Landlock only allows, so this names what lies beside the way there."""
    below = [secret for secret in hidden if within(secret, [path])]
    if not below:
        yield path
    elif path not in below:
        with suppress(OSError):
            for entry in list(path.iterdir()):
                # A rule on a link would open its target.
                if not entry.is_symlink():
                    yield from carved(entry, below)
