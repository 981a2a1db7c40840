"""Fetches a commit's submodules, and judges those that a queue changes.

An address is trusted if the base names it for a submodule, or a trusted submodule does. Any other may be a worker's
word, and is followed only on the project's own server: never to a folder, nor to whatever else this machine reaches.
"""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field

from domo_contracts import limits
from domo_contracts.errors import RepositoryUnusable, VaultLocked
from domo_contracts.projects import Project
from domo_contracts.repositories import Remote, Submodule, Submodules
from domo_contracts.values import clipped
from domo_train.remotes import failures
from domo_train.repositories.store import Repository
from domo_train.service import Train
from domo_train.submodules.addresses import is_at_home, is_local, remote_for, resolved
from domo_train.submodules.links import Link, links_in
from domo_train.submodules.store import Module

_TOO_MANY = f"A commit may have {limits.SUBMODULES} submodules."


class _Unfit(Exception):
    """Its text says why a submodule is not to be had, and what to do."""


@dataclass(frozen=True)
class _Parent:
    path: str
    repo: str
    trusted: bool


@dataclass
class Fetcher:
    _train: Train
    _project: Project
    _repository: Repository
    _base_commit: str
    _found: Submodules = field(default_factory=lambda: Submodules(items=[], problems=[]))

    async def fetch(self, commit: str) -> Submodules:
        """Raises only for what waiting or the operator will mend."""
        in_base = await links_in(self._repository, self._base_commit)
        for link in await links_in(self._repository, commit):
            await self._visit(link, self._top(link, in_base), chosen=link not in in_base)
        return self._found

    async def objections(self, commit: str) -> list[str]:
        """Against landing the commit on the base."""
        if not (links := await links_in(self._repository, commit)):
            return []
        in_base, reasons = await links_in(self._repository, self._base_commit), []
        unchanged = {(link.url, link.commit) for link in in_base}
        changed = [link for link in links if (link.url, link.commit) not in unchanged]
        if changed and len(links) > limits.SUBMODULES:
            return [_TOO_MANY]
        for link in changed:
            parent = self._top(link, in_base)
            try:
                module, remote = await self._module(link, parent)
                await self._refresh(module, remote, parent)
                if not await module.is_published(link.commit):
                    raise _unpublished(link, remote)
            except _Unfit as unfit:
                reasons.append(f"Submodule `{link.path}`: {unfit}")
        return reasons

    def _top(self, link: Link, in_base: list[Link]) -> _Parent:
        return _Parent(".", self._project.repo, trusted=any(link.url == other.url for other in in_base))

    async def _visit(self, link: Link, parent: _Parent, *, chosen: bool = False) -> None:
        """`chosen` if the queue has chosen the commit, and not whoever keeps the repository."""
        if not link.wanted:
            return
        path = posixpath.normpath(f"{parent.path}/{link.path}")
        try:
            if len(self._found.items) + len(self._found.problems) >= limits.SUBMODULES:
                raise _Unfit(_TOO_MANY)
            module, remote = await self._module(link, parent)
            await self._obtain(link, module, remote, parent, chosen=chosen)
        except _Unfit as unfit:
            if len(self._found.problems) < limits.SUBMODULES:
                self._found.problems.append(clipped(f"`{path}`: {unfit}", 1000))
            return
        assert link.name
        found = Submodule(parent=parent.path, path=link.path, name=link.name, commit=link.commit, key=module.key)
        self._found.items.append(found)
        for inner in await links_in(module.repository, link.commit):
            await self._visit(inner, _Parent(path, remote.repo, parent.trusted))

    async def _module(self, link: Link, parent: _Parent) -> tuple[Module, Remote]:
        if not link.name or not link.url:
            raise _Unfit(
                ".gitmodules gives it no address. If it is a repository that was added by mistake, "
                "take it out with `git rm --cached`."
            )
        try:
            remote = remote_for(self._project, resolved(link.url, parent.repo))
        except RepositoryUnusable as error:
            raise _Unfit(error.detail) from None
        if not parent.trusted and not is_at_home(self._project, remote):
            raise _Unfit(
                f"{link.url} is not on the project's own server, and the base does not name it. Only the operator "
                "can add such a submodule. Take it out, or restore its address."
            )
        if is_local(remote.repo) and not is_local(parent.repo):
            raise _Unfit(f"{link.url} is a folder, which a repository on a server may not name.")
        return await Module.at(self._train.repositories, self._project.id, remote.repo), remote

    async def _obtain(self, link: Link, module: Module, remote: Remote, parent: _Parent, *, chosen: bool) -> None:
        is_movable = parent.trusted and parent.path == "."  # A worker may point it at a newer commit.
        if is_movable:
            module.show_branches()
        if await module.is_pinned(link.commit):
            if is_movable:
                with suppress(_Unfit, RepositoryUnusable, VaultLocked):
                    await self._refresh(module, remote, parent)
            return
        await self._refresh(module, remote, parent)
        if not await module.is_published(link.commit):
            async with self._train.remotes.connect(remote, module.repository) as connection:
                if chosen or not await connection.fetch_commit(link.commit):
                    raise _unpublished(link, remote)
        await module.pin(link.commit)

    async def _refresh(self, module: Module, remote: Remote, parent: _Parent) -> None:
        try:
            async with self._train.remotes.connect(remote, module.repository) as connection:
                await connection.fetch_all(module.repository)
        except RepositoryUnusable as error:
            if parent.trusted and (remote.credential or failures.is_outage(error.detail)):
                raise
            raise _Unfit(error.detail.partition("\n")[0]) from None


def _unpublished(link: Link, remote: Remote) -> _Unfit:
    return _Unfit(
        f"no branch or tag of {remote.repo} has commit {link.commit[:12]}, and commits made inside a submodule are "
        "not pushed. Point it at a commit that is there, or ask the operator to have the change made there first."
    )
