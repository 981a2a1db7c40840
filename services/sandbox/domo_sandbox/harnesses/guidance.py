"""The repository's instructions and skills, as text for a CLI that is told to load nothing from the repository.

A skill is named to the model, which reads it inside the cage: handed to the CLI, a skill could bring hooks with it.
"""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from domo_sandbox.harnesses import worker_files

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
    rules = worker_files.children(checkout, Path(".claude/rules"), SKILLS)
    pending += [rule for rule in rules if rule.suffix == ".md"]
    sections: dict[str, Path] = {}
    room = INSTRUCTION_BYTES
    for path in islice(pending, _IMPORTS):  # The list grows as imports are found.
        text = _read(checkout, path, room)
        if text.strip() and text not in sections:
            sections[text] = path
            room -= len(text.encode())
            pending += [path.parent / name for name in imports(text)]
        if room <= 0:
            sections[f"The instructions are too long, and break off here. Read the rest in {path}."] = path
            break
    return "".join(f"# The repository's instructions in {path}\n\n{text}\n\n" for text, path in sections.items())


def decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def imports(text: str) -> list[str]:
    return [name.rstrip(".,;:)") for name in re.findall(r"(?<!\S)@([\w./-]+)", text)]


def skills(checkout: Path, folders: Sequence[str]) -> str:
    """A list of the skills in these folders."""
    found: dict[str, str] = {}
    for folder in folders:
        for skill in worker_files.children(checkout, Path(folder), SKILLS):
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
    return decoded(worker_files.read(checkout, path, limit))
