"""The repository's instructions and skills, as text for a CLI that is told to load nothing from the repository.

This reads the worker's checkout from outside the cage, perhaps as root. So it opens only regular files that are
inside the checkout, and only so much of them. A skill is named to the model, which reads it inside the cage: handed
to the CLI, a skill could bring hooks with it.
"""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

INSTRUCTION_BYTES = 256 * 2**10
SKILLS = 100
"""Per folder."""
_IMPORTS = 200
_SKILL_LIST_BYTES = 60_000
"""It must fit into one argument of a command."""
_INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")


def instructions(checkout: Path) -> str:
    """The instruction files, and the files that they import with `@path`."""
    pending = [Path(name) for name in _INSTRUCTION_FILES]
    pending += [rule for rule in _children(checkout, Path(".claude/rules")) if rule.suffix == ".md"]
    sections: dict[str, Path] = {}
    room = INSTRUCTION_BYTES
    for path in islice(pending, _IMPORTS):  # The list grows as imports are found.
        text = _read(checkout, path, room)
        if text.strip() and text not in sections:
            sections[text] = path
            room -= len(text.encode())
            pending += [path.parent / name.rstrip(".,;:)") for name in re.findall(r"(?<!\S)@([\w./-]+)", text)]
        if room <= 0:
            sections[f"The instructions are too long, and break off here. Read the rest in {path}."] = path
            break
    return "".join(f"# The repository's instructions in {path}\n\n{text}\n\n" for text, path in sections.items())


def skills(checkout: Path, folders: Sequence[str]) -> str:
    """A list of the skills in these folders."""
    found: dict[str, str] = {}
    for folder in folders:
        for skill in _children(checkout, Path(folder)):
            if text := _read(checkout, skill / "SKILL.md", 8192):
                found.setdefault(skill.name, f"- {skill / 'SKILL.md'}: {_description(text)}\n")
    if not found:
        return ""
    heading = "# The repository's skills\n\nWhen one of these fits the work, read its file first and follow it.\n\n"
    return (heading + "".join(found.values())).encode()[:_SKILL_LIST_BYTES].decode(errors="ignore")


def _description(skill: str) -> str:
    """The front matter's `description`, which may go on over indented lines."""
    field = re.search(r"^description:[ \t]*[|>]?[+-]?(.*(?:\n[ \t]+.*)*)", skill, re.MULTILINE)
    return " ".join(re.findall(r"[^\s\0-\x1f\x7f]+", field[1])).strip("\"'")[:1024] if field else "(no description)"


def _read(checkout: Path, path: Path, limit: int) -> str:
    with _inside(checkout, path, stat.S_IFREG) as found:
        if found is None:
            return ""
        with found.open("rb") as file:
            return file.read(limit).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _children(checkout: Path, folder: Path) -> list[Path]:
    with _inside(checkout, folder, stat.S_IFDIR) as found:
        if found is None:
            return []
        with os.scandir(found) as entries:
            return sorted(folder / entry.name for entry in islice(entries, SKILLS) if entry.name.isprintable())


@contextmanager
def _inside(checkout: Path, path: Path, kind: int) -> Iterator[Path | None]:
    """A name for the very thing that was checked, or None. `O_PATH` opens nothing, so a pipe cannot block it."""
    try:
        handle = os.open(checkout / path, os.O_PATH)
    except OSError:
        yield None
        return
    try:
        pinned = Path(f"/proc/self/fd/{handle}")
        # The checkout's own name is left unresolved, in case it has become a link.
        within = pinned.readlink().is_relative_to(checkout.parent.resolve() / checkout.name)
        yield (
            pinned if within and stat.S_IFMT(os.fstat(handle).st_mode) == kind and os.access(pinned, os.R_OK) else None
        )
    finally:
        os.close(handle)
