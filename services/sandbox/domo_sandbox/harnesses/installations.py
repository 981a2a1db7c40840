"""Which files belong to an installed program: what the cage must let it read, and no more."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path


def of(file: Path) -> list[Path]:
    """Paths keep their links, since the cage has to make each link on the way reachable too."""
    home = Path.home().resolve()
    paths = [file, *_surroundings(file)]
    return [path for path in dict.fromkeys(paths) if path.exists() and not home.is_relative_to(path.resolve())]


def is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def _surroundings(file: Path) -> Iterator[Path]:
    for link in _chain(file):
        if link.parent.name == "bin" and is_venv(link.parent.parent):
            yield from _venv(link.parent.parent)
    real = file.resolve()
    prefix = real.parent.parent
    if re.fullmatch(r"python[\d.]*t?", real.name):
        yield from _python_libraries(prefix)
    elif (prefix / "codex-package.json").is_file():
        yield prefix
    if package := next(filter(_is_npm_package, real.parents), None):
        yield from _with_dependencies(package, set())


def _chain(file: Path) -> Iterator[Path]:
    yield file
    while file.is_symlink():
        file = Path(os.path.normpath(file.parent.resolve() / file.readlink()))
        yield file


def _venv(folder: Path) -> Iterator[Path]:
    """Its parts, not the folder: people make a venv of a folder that holds other things."""
    yield from (folder / part for part in ("pyvenv.cfg", "bin", "lib", "lib64"))
    python = folder / "bin/python"
    yield python
    yield from _python_libraries(python.resolve().parent.parent)
    # A venv made with --copies has no link to its base.
    for home in re.findall(r"^home\s*=\s*(/.*?)\s*$", (folder / "pyvenv.cfg").read_text(), re.MULTILINE):
        yield from _python_libraries(Path(home).parent)


def _python_libraries(prefix: Path) -> Iterator[Path]:
    """All of `lib`, since extension modules link to shared libraries beside the standard library."""
    return (prefix / name for name in ("lib", "lib64") if any((prefix / name).glob("python3*/os.py")))


def _is_npm_package(folder: Path) -> bool:
    holder = folder.parent.parent if folder.parent.name.startswith("@") else folder.parent
    return holder.name == "node_modules" and (folder / "package.json").is_file()


def _with_dependencies(package: Path, seen: set[Path]) -> Iterator[Path]:
    """The CLIs' binaries are optional dependencies, one per platform, which npm may nest or put alongside."""
    real = package.resolve()
    if real != package or not any(real.is_relative_to(other) for other in seen):
        yield package
    if real in seen:
        return
    seen.add(real)
    manifest = json.loads((real / "package.json").read_bytes())
    for name in (*manifest.get("dependencies", ()), *manifest.get("optionalDependencies", ())):
        candidates = (folder / "node_modules" / name for folder in (real, *real.parents))
        if dependency := next(filter(_is_npm_package, candidates), None):
            yield from _with_dependencies(dependency, seen)
