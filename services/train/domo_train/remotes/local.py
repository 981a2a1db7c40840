"""A remote that is a folder on this machine, and may be somebody's checkout.

Git runs there as the folder's owner. Where there are checked-out files it runs none of the checkout's hooks, filters or
monitors, since its configuration may point any of them at a tracked file, which an agent can write.
"""

import asyncio
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from domo_contracts.errors import InvalidInput, RepositoryUnusable
from domo_contracts.repositories import base_ref
from domo_runtime.git import Git, GitFailed
from domo_runtime.lfs import Pointer, Store, chunks_of
from domo_train.repositories.store import Repository, shown

_TRUSTED = {"safe.directory": "*"}
_INERT = {"core.hooksPath": os.devnull, "core.fsmonitor": "", "submodule.recurse": "false", "receive.autogc": "false"}
_FILTER_OFF = {"clean": "", "smudge": "", "process": "", "required": "false"}
# The one filter that runs is our own choice of program, and has no server to ask.
_LFS_FILTER = {
    "filter.lfs.process": "git-lfs filter-process",
    "lfs.url": "file:///dev/null",
    "lfs.skipDownloadErrors": "true",
}
_STORE = 'mkdir -p "$1/tmp" "$1/${2%/*}"; cat >"$1/tmp/$$"; sync "$1/tmp/$$"; mv "$1/tmp/$$" "$1/$2"'
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_START": "bisection",
}
_RETURNING_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
"""These operations detach HEAD, and note in these files the branch that they will come back to."""
_NAMED_FILES = 10


@dataclass(frozen=True)
class _Worktree:
    folder: Path
    facts: list[str]


class LocalRepository:
    def __init__(self, folder: Path) -> None:
        try:
            facts = (folder / ".git" if (folder / ".git").exists() else folder).stat()
        except FileNotFoundError:
            raise RepositoryUnusable(f"There is no {folder} on the train's machine. Check the path.") from None
        except OSError as error:
            raise RepositoryUnusable(f"Cannot open {folder}: {error.strerror}. Check the path and its modes.") from None
        if not folder.is_dir():
            raise RepositoryUnusable(f"{folder} is a file, not a git repository. Give the repository's top folder.")
        self._folder = folder
        self._owner = (facts.st_uid, facts.st_gid) if os.geteuid() == 0 and facts.st_uid != 0 else None

    def _git(self, folder: Path) -> Git:
        launcher: tuple[str, ...] = ()
        if self._owner:
            reachable = map(str, (self._folder, folder))
            launcher = (sys.executable, "-I", "-m", f"{__package__}.as_owner", *map(str, self._owner), *reachable, "--")
        return Git(folder, _TRUSTED, {"GIT_OPTIONAL_LOCKS": "0"}, launcher)

    def _route(self, folder: Path, program: str, config: dict[str, str]) -> dict[str, str]:
        """Git passes none of its own configuration on to the far end, so that goes into the far end's command."""
        options = [word for key, value in (_TRUSTED | config).items() for word in ("-c", f"{key}={value}")]
        command = shlex.join([*self._git(folder).launcher, "git", *options, program])
        return {"remote.origin.url": str(folder), f"remote.origin.{program.replace('-', '')}": command}

    def fetch_route(self) -> dict[str, str]:
        return self._route(self._folder, "upload-pack", {})

    async def is_shallow(self) -> bool:
        return await self._git(self._folder)("rev-parse", "--is-shallow-repository") == "true"

    async def push_route(self, repository: Repository, base: str, base_commit: str, commit: str) -> dict[str, str]:
        """The configuration for that push. Raises `RepositoryUnusable` if it would disturb a checkout."""
        worktrees = await self._worktrees()
        checkouts = [tree.folder for tree in worktrees if await self._is_on(tree, base)]
        if not checkouts:
            # A bare repository's hooks are its owner's rules, as on any server.
            return self._route(self._folder, "receive-pack", {} if "bare" in worktrees[0].facts else _INERT)
        folder, *others = checkouts
        if others:
            raise RepositoryUnusable(f"{base} is checked out in both {folder} and {others[0]}. Switch one of them.")
        config = _INERT | await self._filters(folder)
        await self._require_clean(folder, config)
        if names := await _in_the_way(repository, folder, base_commit, commit):
            raise RepositoryUnusable(
                f"The landing would overwrite untracked or ignored files in {folder}: {_some(names)}. Move them away."
            )
        return self._route(folder, "receive-pack", config | {"receive.denyCurrentBranch": "updateInstead"})

    async def after_push(self, base: str, base_commit: str, commit: str) -> None:
        """Git 2.34 overlooks the worktrees of a bare repository. After a later git, this finds nothing to do."""
        first, *linked = await self._worktrees()
        for tree in linked:
            if "bare" in first.facts and f"branch {base_ref(base)}" in tree.facts:
                git = self._git(tree.folder).using(config=_INERT | await self._filters(tree.folder))
                await git("update-index", "-q", "--refresh")
                await git("read-tree", "-m", "-u", base_commit, commit)

    async def fetch_large_files(self, pointers: Sequence[Pointer], store: Store) -> None:
        theirs = await self._large_files()
        for pointer in filter(theirs.has, pointers):
            with suppress(InvalidInput):  # A damaged file is as good as none.
                await store.put(pointer, chunks_of(theirs.path(pointer)))

    async def push_large_files(self, pointers: Sequence[Pointer], store: Store) -> None:
        theirs, pipe = await self._large_files(), asyncio.subprocess.PIPE
        folder = str(theirs.folder)
        for pointer in (pointer for pointer in pointers if not theirs.has(pointer)):
            command = (*self._git(self._folder).launcher, "/bin/sh", "-ec", _STORE, "sh", folder, pointer.path)
            with store.path(pointer).open("rb") as file:
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=file, stderr=pipe, env={"PATH": os.defpath}
                )
            _, complaint = await process.communicate()
            if process.returncode:
                raise GitFailed(complaint.decode(errors="replace"))

    async def _large_files(self) -> Store:
        asked = ("rev-parse", "--path-format=absolute", "--git-common-dir")
        found = await self._git(self._folder).run(*asked, allow=(0,))
        return Store(Path(os.fsdecode(found.stdout.removesuffix(b"\n")), "lfs"))

    async def _worktrees(self) -> list[_Worktree]:
        listing = await self._git(self._folder).run("worktree", "list", "--porcelain", allow=(0,))
        blocks = [block.split("\n") for block in os.fsdecode(listing.stdout).strip("\n").split("\n\n")]
        return [_Worktree(Path(first.removeprefix("worktree ")), facts) for first, *facts in blocks]

    async def _is_on(self, tree: _Worktree, base: str) -> bool:
        if "detached" in tree.facts and tree.folder.exists():
            state = await self._state_folder(tree.folder)
            notes = [os.fsdecode((state / name).read_bytes()) for name in _RETURNING_TO if (state / name).exists()]
            return any(note.strip() in (base, base_ref(base)) for note in notes)
        if f"branch {base_ref(base)}" not in tree.facts:
            return False
        if not tree.folder.exists():
            raise RepositoryUnusable(
                f"{base} is checked out in {tree.folder}, which is missing. Restore it, or run `git worktree prune`."
            )
        return True

    async def _state_folder(self, folder: Path) -> Path:
        found = await self._git(folder).run("rev-parse", "--absolute-git-dir", allow=(0,))
        return Path(os.fsdecode(found.stdout.removesuffix(b"\n")))

    async def _filters(self, folder: Path) -> dict[str, str]:
        keys = await self._git(folder).run("config", "--name-only", "--get-regexp", r"^filter\.", allow=(0, 1))
        filters = {key.rpartition(".")[0] for key in keys.text.splitlines()}
        off = {f"{name}.{key}": value for name in filters for key, value in _FILTER_OFF.items()}
        return off | _LFS_FILTER if (await self._large_files()).folder.exists() and shutil.which("git-lfs") else off

    async def _require_clean(self, folder: Path, config: dict[str, str]) -> None:
        state = await self._state_folder(folder)
        for name, operation in _OPERATIONS.items():
            if (state / name).exists():
                raise RepositoryUnusable(f"A {operation} is in progress in {folder}. Finish it or abort it.")
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
        status = await self._git(folder).using(config=config).run("status", *options, allow=(0,))
        if changed := [entry[3:] for entry in status.stdout.split(b"\0")[:-1]]:
            raise RepositoryUnusable(
                f"The checkout {folder} has uncommitted changes: {_some(changed)}. Commit them or stash them."
            )


async def _in_the_way(repository: Repository, folder: Path, old: str, new: str) -> list[bytes]:
    """Untracked files at, above or below a path that `new` adds. Git itself would overwrite the ignored ones."""
    listing = await repository.git.run("diff-tree", "-r", "-z", "--name-status", old, new, allow=(0,))
    fields = os.fsdecode(listing.stdout).split("\0")[:-1]
    changes = {Path(name): status for status, name in zip(fields[::2], fields[1::2], strict=True)}
    found: set[Path] = set()
    for added in (path for path, status in changes.items() if status == "A"):
        for path in (*reversed(added.parents[:-1]), added):
            if _is_leaf(folder / path):
                found.add(path)
                break
        else:
            found |= {inner.relative_to(folder) for inner in (folder / added).rglob("*") if _is_leaf(inner)}
    return sorted(bytes(path) for path in found if changes.get(path, "A") == "A")


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


def _some(names: list[bytes]) -> str:
    more = len(names) - _NAMED_FILES
    return ", ".join(repr(shown(name)) for name in names[:_NAMED_FILES]) + (f" and {more:,} more" if more > 0 else "")
