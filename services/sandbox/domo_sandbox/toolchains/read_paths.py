"""Makes the toolchains in a project's read paths usable, and finds those that are not in them yet."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from domo_sandbox.cage.policy import real

_USUAL_IN_HOME = (".cargo/bin", ".local/bin", "go/bin", ".nvm/versions/node/*/bin", ".bun/bin", ".deno/bin")
_USUAL = ("usr/local/*/bin", "opt/*/bin", "usr/lib/*/bin")
_PARTS_OF_A_TOOLCHAIN = ("bin", "lib", "lib64", "libexec", "include", "shims")


def program_folders(read_paths: Iterable[str]) -> list[Path]:
    """For PATH: the `bin` of each, or the path itself if it is one."""
    folders = (path if path.name == "bin" else path / "bin" for path in map(Path, read_paths))
    return [folder for folder in folders if os.path.isdir(folder) and os.pathsep not in str(folder)]  # noqa: PTH112


def variables(read_paths: Iterable[str]) -> dict[str, str]:
    """rustup looks for its toolchains in HOME, which in the cage is another."""
    home = next((path for path in read_paths if _is_rustup_home(Path(path))), None)
    return {"RUSTUP_HOME": home} if home else {}


def rustup_home() -> Path | None:
    """That of the user who runs the stack."""
    path = Path(os.environ.get("RUSTUP_HOME") or _home() / ".rustup")
    return path if _is_rustup_home(path) else None


def _is_rustup_home(path: Path) -> bool:
    return all(os.access(path / name, os.F_OK) for name in ("settings.toml", "toolchains"))


def find_program(name: str) -> Path | None:
    """On this machine, wherever the user who runs the stack would find it or installers put it."""
    usual = [
        str(folder)
        for root, patterns in ((_home(), _USUAL_IN_HOME), (Path("/"), _USUAL))
        for pattern in patterns
        for folder in sorted(root.glob(pattern), reverse=True)
    ]
    found = shutil.which(name, path=os.pathsep.join([*filter(os.path.isabs, os.get_exec_path()), *usual]))
    return Path(found) if found else None


def to_allow(path: Path) -> list[Path]:
    """The read paths that would open this one, and with it the rest of its toolchain but no whole home."""
    path = real(path)
    if os.access(path.parent / "rustup", os.X_OK) and (toolchains := rustup_home()):
        return [path.parent, toolchains]
    part = next((above for above in reversed(path.parents) if above.name in _PARTS_OF_A_TOOLCHAIN), None)
    widest_first = [*((part.parent, part) if part else ()), *(() if os.path.isdir(path) else (path.parent,))]  # noqa: PTH112
    too_wide = {Path("/"), *Path("/").iterdir(), *Path("/home").glob("*"), _home(), _home() / ".local"}
    return [next((folder for folder in widest_first if folder not in too_wide), path)]


def _home() -> Path:
    return real(os.environ.get("HOME") or "/nonexistent")
