"""Keeps what a project's tools have downloaded, so that the next workspace need not.

Checks use these caches, so no worker may have a hand in them. They are taken only from a workspace in which nothing
has run but the project's own commands on a commit of the base, and each workspace unpacks a copy of its own.

They are kept as one archive. A worker could change the modes and times of loose files, which Landlock does not guard.
And an archive is replaced in one step, so a crash or a second writer leaves a whole one. `tar` runs in the cage, where
no link leads it anywhere that the worker could not go.
"""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from domo_contracts import limits
from domo_contracts.orders import Terms
from domo_runtime.git import GitFailed
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.workspace import Workspace

_SECONDS = 3600
_ANY_HOME = "/@home"
"""Stands for the home in the targets of links, since each workspace has another."""

_PACK = """
rewrite=$1; shift
cd "$HOME"
for folder; do shift; [ -L "./$folder" ] || [ ! -d "./$folder" ] || set -- "$@" "./$folder"; done
tar --create --file=- --transform="$rewrite" --files-from=/dev/null -- "$@"
"""
_REMOVE = """
cd "$HOME"
for folder; do [ ! -e "./$folder" ] || { chmod -R u+rwX "./$folder"; rm -rf "./$folder"; }; done
"""
_UNPACK = f"""
archive=$1 rewrite=$2; shift 2
{_REMOVE}
tar --extract --file="$archive" --delay-directory-restore --transform="$rewrite"
"""


class _TooLarge(Exception):
    pass


def _moving_links(old: Path | str, new: Path | str) -> str:
    pattern, replacement = re.sub(r"[][\\.*^$]", r"\\\g<0>", str(old)), re.sub(r"[\\&]", r"\\\g<0>", str(new))
    return f"s\1^{pattern}/\1{replacement}/\1RH"


class Archives:
    """One for each generation of each project's caches."""

    def __init__(self, sandbox_dir: Path) -> None:
        self._folder = sandbox_dir / "tool-caches"

    def folder(self, project_id: int, generation: int) -> Path:
        return self._folder / f"{project_id}.{generation}"

    def held(self) -> list[tuple[int, int]]:
        names = (re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", folder.name) for folder in self._folder.glob("*"))
        return [(int(name[1]), int(name[2])) for name in names if name]

    async def remove(self, outdated: Collection[tuple[int, int]]) -> None:
        for project_id, generation in outdated:
            await folders.remove(self.folder(project_id, generation))


@dataclass(frozen=True)
class ToolCaches:
    """A project's, for one workspace. Work goes on without them, so a failure is only told."""

    workspace: Workspace
    terms: Terms
    folder: Path
    drafts: Path
    """On the same file system, and emptied at each start."""
    notice: Callable[[str], None]

    @property
    def _archive(self) -> Path:
        return self.folder / "caches.tar"

    @property
    def _given(self) -> Path:
        return self.workspace.root / "given-caches"

    async def give(self) -> None:
        """Once, before anything runs in the workspace. Safe to repeat after any interruption."""
        if self._given.exists():
            return
        if self.terms.caches and self._archive.exists():
            try:
                # Each time, since workers that are our own user can change these modes.
                folders.share(folders.make_ours(self.folder))
                size, rewrite = self._archive.stat().st_size, _moving_links(_ANY_HOME, self.workspace.home)
                arguments = (str(self._archive), rewrite, *self.terms.caches)
                await self.workspace.script(_UNPACK, *arguments, read=[self.folder], seconds=_SECONDS)
                self.notice(f"Copied the project's caches into the workspace: {size / 2**20:,.1f} MB.")
            except (GitFailed, OSError) as failure:
                await self.workspace.script(_REMOVE, *self.terms.caches, seconds=_SECONDS)
                self.notice(f"Going on without the project's caches, which cannot be copied: {failure}")
        self._given.write_text(str(self.terms.cache_generation))

    async def keep(self) -> None:
        """Call it when the project's commands have come to their own end, and all their processes are dead."""
        if not (self.terms.caches and self.workspace.is_untouched()):
            return
        if self._given.read_text() != str(self.terms.cache_generation):  # It would bring back what was cleared.
            return
        most_mb = min(limits.CACHES_MB, self.terms.disk_mb // 2)
        try:
            await self._pack(most_mb * 2**20)
        except _TooLarge:
            self._archive.unlink(missing_ok=True)
            self.notice(f"The project's caches have passed {most_mb:,} MB, so the next workspace starts without them.")
        except (GitFailed, OSError) as failure:
            self.notice(f"The project's caches cannot be kept: {failure}")

    async def _pack(self, most_bytes: int) -> None:
        with tempfile.TemporaryDirectory(dir=folders.make_ours(self.drafts)) as passing:
            with tempfile.NamedTemporaryFile(dir=passing, delete=False) as draft:

                def write(data: bytes) -> None:
                    if draft.tell() + len(data) > most_bytes:
                        raise _TooLarge
                    draft.write(data)

                rewrite = _moving_links(self.workspace.home, _ANY_HOME)
                await self.workspace.script(_PACK, rewrite, *self.terms.caches, output=write, seconds=_SECONDS)
                draft.flush()
                await asyncio.to_thread(os.fsync, draft.fileno())
            folders.make_ours(self.folder)
            Path(draft.name).replace(self._archive)
