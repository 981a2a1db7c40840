"""Gets a workspace ready for a run: its commit, its Git LFS files, its submodules and its supplied files."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.orders import CheckoutMode, CheckTask, Execute
from domo_contracts.repositories import FETCH_SUBMODULES, REFRESH_BASE, OfCommit, Submodule, queue_ref, work_ref
from domo_contracts.values import Nothing, WithToken
from domo_contracts.vault import READ_RUN_FILES
from domo_runtime import lfs, logs
from domo_runtime.bus import Bus
from domo_runtime.git import Git, GitFailed
from domo_runtime.supplied import secrets_in
from domo_sandbox.grounds import Grounds
from domo_sandbox.workspaces import folders, large_files, supplied_files
from domo_sandbox.workspaces.repositories import Base, Door, borrowing, opened
from domo_sandbox.workspaces.workspace import Start, Workspace

_NAMED_FILES = 10
_FOLLOWING = (CheckoutMode.BASE, CheckoutMode.COPY)


@dataclass(frozen=True)
class Preparation:
    order: Execute
    workspace: Workspace
    grounds: Grounds
    bus: Bus
    notice: Callable[[str], None]
    """Tells the operator."""
    conceal: Callable[..., None]
    """Is given the values that must stay out of the transcript."""

    async def carry_out(self) -> str | None:
        """The commit that the run is on, unless that is up to the worker. Safe to repeat after any interruption."""
        checkout, workspace = self.order.checkout, self.workspace
        files = await self._files()
        if workspace.disposable:
            await folders.remove(workspace.root)
        elif workspace.is_stale():
            await self._clear_stale()
        new, start = not workspace.exists(), self._start()
        base = await self._base(new)
        await supplied_files.require_untracked(opened(base.cache), base.commit, files)

        if new:
            await workspace.remove()
            await self._make(base, start)
            if start is None:
                workspace.record_untouched()
        elif checkout.mode in _FOLLOWING:
            await self._follow(base, start)
        else:
            with self._leniently(f"bring origin/{checkout.base} up to date"):
                await workspace.catch_up(checkout, base)
        with self._leniently("check out the submodules"):
            await self._submodules(base, start, reset=new or checkout.mode in _FOLLOWING)
        with self._leniently("supply the project's files"):
            await supplied_files.supply(workspace, files)
        return None if self._is_workers() else (start or base).commit

    def _is_workers(self) -> bool:
        return not self.workspace.disposable and self.order.checkout.mode == CheckoutMode.BRANCH

    @contextmanager
    def _leniently(self, what: str) -> Iterator[None]:
        """Only the agent can mend a repository that it has broken, so it must run."""
        try:
            yield
        except GitFailed as failure:
            if not self._is_workers():
                raise
            self.notice(f"Cannot {what}: {failure}")

    def _start(self) -> Start | None:
        checkout, task = self.order.checkout, self.order.task
        if isinstance(task, CheckTask):
            return Start(task.commit, task.ref) if task.commit else None
        if checkout.commit:
            return Start(checkout.commit, work_ref(checkout.queue, checkout.commit))
        if checkout.head and self._is_workers():
            return Start(checkout.head, queue_ref(checkout.queue, checkout.workspace))
        return None

    async def _files(self) -> dict[str, str]:
        if not self.order.checkout.files:
            return {}
        files = (await self.bus.call(READ_RUN_FILES, self._ticket(), patience=math.inf)).files
        values = [value for text in files.values() for value in secrets_in(text)]
        logs.conceal(*values)
        self.conceal(*values)
        return files

    async def _clear_stale(self) -> None:
        if self.order.checkout.mode != CheckoutMode.COPY and await self.workspace.holds_unsaved_work():
            place = self.grounds.set_aside(self.workspace)
            self.notice(f"The queue has gone on elsewhere. Its old workspace has unsaved work, and is kept in {place}.")
        else:
            await self.workspace.remove()

    async def _base(self, new: bool) -> Base:
        checkout, door = self.order.checkout, self.grounds.door(self.order)
        if not (isinstance(self.order.task, CheckTask) and self.order.task.commit) and checkout.commit is None:
            if new:
                self.notice(f"Making a workspace for {checkout.project}.")
            if new or checkout.mode == CheckoutMode.BASE:
                await self.bus.call(REFRESH_BASE, self._ticket(), patience=math.inf)
        base = await self.grounds.caches.update(checkout, door)
        await self._large_files(door, opened(base.cache), base.commit)
        return base

    async def _make(self, base: Base, start: Start | None) -> None:
        workspace, door = self.workspace, self.grounds.door(self.order)
        if start is None:
            await workspace.make(self.order.checkout, base)
            return
        async with borrowing(workspace.root / "start.git", base.cache) as git:
            await door.fetch(git, f"+{start.ref}:refs/heads/start")
            # The earlier commits' files too, which a rebase checks out.
            await self._large_files(door, git, start.commit, f"^{base.commit}")
            await workspace.make(self.order.checkout, base, start.commit, git.folder)

    async def _follow(self, base: Base, start: Start | None) -> None:
        if start:
            self.workspace.record_touched()
        try:
            await self.workspace.follow(self.order.checkout, base, (start or base).commit)
        except GitFailed:  # The commit is new to it, or the worker broke it: even a reader can change the files' modes.
            await folders.remove(self.workspace.checkout)
            await self._make(base, start)

    async def _large_files(self, door: Door, git: Git, commit: str, since: str | None = None) -> None:
        """Those of the commit's tree, and of the commits since another."""
        if not await lfs.is_used(git, commit):
            return
        if not shutil.which("git-lfs"):
            raise RepositoryUnusable("The repository uses Git LFS. Install git-lfs on the sandbox's machine.")
        pointers = await lfs.pointers(git, "--no-walk", commit)
        if since:
            cached = lfs.Store(self.workspace.cache / "lfs")
            pointers |= await lfs.pointers(git, commit, since)
            pointers = {pointer: path for pointer, path in pointers.items() if not cached.has(pointer)}
        if lacking := await large_files.download(door, pointers, git.folder):
            more = ", …" if len(lacking) > _NAMED_FILES else ""
            self.notice(
                f"The remote lacks these Git LFS files, which stay pointers: {', '.join(lacking[:_NAMED_FILES])}{more}"
            )

    async def _submodules(self, base: Base, start: Start | None, *, reset: bool) -> None:
        """The base's are made ready as well, for the worker that rebases."""
        in_base = await opened(base.cache)("ls-tree", base.commit, ".gitmodules")
        if not in_base and not os.path.lexists(self.workspace.checkout / ".gitmodules"):
            return
        commits = [base.commit, start.commit] if start and self._is_workers() else [(start or base).commit]
        modules: list[Submodule] = []
        problems: list[str] = []
        for commit in dict.fromkeys(commits):
            asked = WithToken[OfCommit](token=self.order.ticket, body=OfCommit(commit=commit))
            found = await self.bus.call(FETCH_SUBMODULES, asked, patience=math.inf)
            modules += found.items
            problems += found.problems
        for problem in dict.fromkeys(problems):
            self.notice(f"A submodule is left out. {problem}")
        for key, commit in dict.fromkeys((module.key, module.commit) for module in modules):
            door = self.grounds.door(self.order).to_submodule(key)
            await self._large_files(door, await self.grounds.caches.submodule(self.order.checkout, key, door), commit)
        latest = {(module.parent, module.path): module for module in modules}
        await self.workspace.check_out_submodules(latest.values(), reset=reset)

    def _ticket(self) -> WithToken[Nothing]:
        return WithToken[Nothing](token=self.order.ticket, body=Nothing())
