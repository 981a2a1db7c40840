"""Finds the files through which a change could instruct the agent that audits it.

It reads a checkout in which no worker has run, so links are the only trick to mind.
"""

# `Path.is_file` and its like raise on a name that is too long, and an import may be any text.
# ruff: noqa: PTH112, PTH113, PTH114

import os
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from domo_sandbox.harnesses.guidance import INSTRUCTION_BYTES, decoded, imports

_NAMES = frozenset(
    {
        *("claude.md", "claude.local.md", "agents.md", "agents.override.md", "agent.md", "gemini.md", "hermes.md"),
        *(".hermes.md", "skill.md", "copilot-instructions.md", ".cursorrules", ".windsurfrules", ".clinerules"),
        *(".mcp.json", "opencode.json", "opencode.jsonc"),
        *(".claude", ".codex", ".agents", ".gemini", ".hermes", ".opencode", ".cursor", ".windsurf"),
    }
)
"""Of files, and of folders with all that is in them; at any depth and in any case."""
_PROSE = (".md", ".mdc", ".markdown", ".txt", ".rst")
_LINKS_IN_A_ROW = 40


def touched(root: Path, changed: Collection[str]) -> list[PurePosixPath]:
    """The instruction files that are changed, or that lead to a changed file by a link or an import.

    What they lead to goes with them only if it is prose. Otherwise a link could hide any code from the audit.
    """
    changes = set(map(PurePosixPath, changed))
    withheld = set()
    for entry in _files(root, PurePosixPath()):
        if _NAMES.isdisjoint(part.lower() for part in entry.parts):
            continue
        reached = _Reach(root, entry)
        # A submodule is one path in a change, and so is above its files.
        hit = {path for path in reached.paths if not changes.isdisjoint((path, *path.parents))}
        if hit or reached.leaves:
            withheld |= {entry, *(path for path in hit & reached.files if path.suffix.lower() in _PROSE)}
    return sorted(withheld)


def _files(root: Path, folder: PurePosixPath) -> Iterator[PurePosixPath]:
    """Links too, which are not followed."""
    pending = [folder]
    while pending:
        with os.scandir(root / (parent := pending.pop())) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(parent / entry.name)
                else:
                    yield parent / entry.name


class _Reach:
    """All that an agent's CLI may read when it opens one file or link."""

    def __init__(self, root: Path, entry: PurePosixPath) -> None:
        self._root = root
        self.paths: set[PurePosixPath] = set()
        """Every link on the way, and every end of it, be it there or not."""
        self.files: set[PurePosixPath] = set()
        self.leaves = False
        """A link leads out of the checkout, from where it could come back under another name."""
        pending, ends = [entry], set()
        while pending:
            named = pending.pop()
            end = self._resolved(named)
            if end is None or end in ends:
                continue
            ends.add(end)
            self.paths.add(end)
            if os.path.isfile(root / end):
                self.files.add(end)
                with (root / end).open("rb") as file:
                    names = imports(decoded(file.read(INSTRUCTION_BYTES)))
                pending += [folder / name for name in names for folder in {named.parent, end.parent}]
            elif os.path.isdir(root / end) and os.path.islink(root / named):
                pending += _files(root, end)

    def _resolved(self, path: PurePosixPath) -> PurePosixPath | None:
        here, parts, links = PurePosixPath(), list(path.parts), 0
        while parts:
            part = parts.pop(0)
            if part.startswith("/") or (part == ".." and not here.parts) or links > _LINKS_IN_A_ROW:
                self.leaves |= links > 0
                return None
            here = here.parent if part == ".." else here / part
            if os.path.islink(self._root / here):
                self.paths.add(here)
                parts, here, links = [*(self._root / here).readlink().parts, *parts], here.parent, links + 1
        return here
