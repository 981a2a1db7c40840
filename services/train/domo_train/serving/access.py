"""What a ticket or a token may see and change in a project's repository, and under which names."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import Request

from domo_contracts.errors import NotFound, Unauthorized
from domo_contracts.projects import Project
from domo_contracts.repositories import GET_GRANT, GrantQuery, Remote, base_ref, queue_branch, queue_ref
from domo_contracts.values import WithToken
from domo_train.repositories.store import Repository, start_ref
from domo_train.service import Train
from domo_train.submodules.addresses import remote_for
from domo_train.submodules.store import Module


@dataclass(frozen=True)
class Access:
    project: Project
    repository: Repository
    """The project's, or a submodule's."""
    remote: Project | Remote
    free: bool
    readable: dict[str, str]
    """The refs as the client names them, each with the ref that it is stored as."""
    writable: dict[str, str]

    async def shown(self) -> dict[str, str]:
        """Those of the readable refs that exist, each with its commit."""
        held = await self.repository.refs(*self.readable.values())
        return {name: held[stored] for name, stored in self.readable.items() if stored in held}

    async def starts(self, *, begin: bool = False) -> dict[str, str]:
        """A free agent's branches that have had no push, each with its commit. `begin` puts new ones at the base.

        One stays where it began. If it followed the base, git would refuse a first push whenever the base had moved.
        """
        if not self.free:
            return {}
        shown, starts = await self.shown(), {}
        if (base := shown.get(base_ref(self.project.base))) is None:
            return {}
        for branch in self.writable.keys() - shown.keys():
            (queue,) = self.queues([branch])
            start = await self.repository.commit(start_ref(queue))
            if start and await self.repository.contains(base, start):
                starts[branch] = start
            elif begin:
                await self.repository.move(start_ref(queue), base)
                starts[branch] = base
        return starts

    def queues(self, refs: Iterable[str]) -> set[int]:
        """Those to which these readable refs belong."""
        numbers = (re.match(r"refs/(?:queues|workspaces|works|candidates)/(\d+)", self.readable[ref]) for ref in refs)
        return {int(number[1]) for number in numbers if number}

    def why_not(self, ref: str) -> str | None:
        """Why that ref may not be pushed."""
        if ref in self.writable:
            return None
        if not self.free:
            return f"Only {', '.join(self.writable)} may be pushed." if self.writable else "This ticket may not push."
        branch = ref.removeprefix("refs/heads/")
        booked = ", ".join(name.removeprefix("refs/heads/") for name in self.writable)
        instead = f"Push only what you have booked: {booked}." if booked else "Book a step, then push its branch."
        if branch == self.project.base:
            return f"Only the train moves {branch}. {instead}"
        if branch.rpartition("/")[0] == queue_branch(0).rpartition("/")[0]:
            return f"You hold no booking for {branch}: it has expired or ended, or was never yours. {instead}"
        return f"Tags and other branches are not taken. {instead}"


async def admit(train: Train, request: Request) -> Access:
    name = request.path_params["project"]
    asked = WithToken[GrantQuery](token=_token(request), body=GrantQuery(project=name))
    grant = await train.bus.call(GET_GRANT, asked)
    if grant.project.name != name:
        raise NotFound("This ticket is for another project.")
    if key := request.path_params.get("key"):
        if grant.booked is not None:
            raise NotFound("Submodules are not served to free agents. Fetch them from their own remotes.")
        module = await Module.with_key(train.repositories, grant.project.id, key)
        remote, refs = remote_for(grant.project, module.repo), await module.shown()
        return Access(grant.project, module.repository, remote, False, {ref: ref for ref in refs}, {})
    writable = {f"refs/heads/{queue_branch(queue)}": queue_ref(queue) for queue in grant.booked or ()}
    if grant.write:
        writable[grant.write] = grant.write
    readable = {ref: ref for ref in (base_ref(grant.project.base), *grant.read)} | writable
    repository = await train.repositories.of(grant.project.id)
    return Access(grant.project, repository, grant.project, grant.booked is not None, readable, writable)


def _token(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            user, _, password = base64.b64decode(token).decode().partition(":")
            token = password or user
        if scheme.lower() in ("basic", "bearer") and 0 < len(token) <= 512:
            return token
    raise Unauthorized("Give the token as the password.")
