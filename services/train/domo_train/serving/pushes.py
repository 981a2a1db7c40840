"""Takes a push whole or not at all. Until it has passed every test, its objects are in a folder of their own.

`git receive-pack` would do for a repository with one reader. Here it would let a client build on any object whose id
it knows, another queue's too, and then fetch it as its own.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from domo_contracts import limits
from domo_contracts.errors import InvalidInput, NotFound, RepositoryUnusable, TooLarge, Unauthorized, VaultLocked
from domo_contracts.repositories import base_ref
from domo_runtime.disks import require_room
from domo_runtime.fault_points import fault_point
from domo_runtime.git import Git, GitKilled
from domo_runtime.loops import background
from domo_runtime.scratch import scratch_in
from domo_train.repositories.leaks import leaks
from domo_train.repositories.store import Repository, as_lines
from domo_train.service import Train
from domo_train.serving.access import Access
from domo_train.serving.packets import Body, section

_NONE = "0" * 40
# A thin pack holds deltas against objects that it only names.
_CAPABILITIES = "report-status delete-refs atomic ofs-delta no-thin object-format=sha1"
_UPDATE = re.compile(r"([0-9a-f]{40}) ([0-9a-f]{40}) ([^\0\s]+)(?:\0.*)?")
_LOOSE_OBJECTS, _LOOSE_BYTES = 100, 8 * 2**20
"""A smaller pack is unpacked, since every pack slows git down a little and none is ever merged."""


class _Refused(Exception):
    """Git shows its text to whoever pushed."""


@dataclass(frozen=True)
class _Update:
    old: str
    new: str
    ref: str


async def advertisement(access: Access) -> bytes:
    shown, base = await access.starts() | await access.shown(), base_ref(access.project.base)
    refs = [f"{commit} {ref}" for ref, commit in sorted(shown.items())]
    if base in shown:
        # Git leaves out only what lies behind commits that it has, and it may not have the base's newest.
        refs += [f"{commit} .have" for commit in sorted(await access.repository.earlier_tips(base) - {shown[base]})]
    first, *others = refs or [f"{_NONE} capabilities^{{}}"]
    return section([f"{first}\0{_CAPABILITIES}", *others])


@dataclass(frozen=True)
class Push:
    train: Train
    access: Access
    body: Body
    pack_bytes: int
    admit_again: Callable[[], Awaitable[Access]]

    async def report(self) -> bytes:
        updates = await self._updates()
        if not updates:
            return b""  # Git's probe before a large request.
        try:
            await self._take(updates)
        except _Refused as refusal:
            # Git listens only once it has sent everything.
            async for _ in self.body.rest():
                pass
            why = " ".join(str(refusal).split())
            return section(["unpack ok", *(f"ng {update.ref} {why}" for update in updates)])
        return section(["unpack ok", *(f"ok {update.ref}" for update in updates)])

    async def _updates(self) -> list[_Update]:
        updates: list[_Update] = []
        async for line in self.body.lines():
            if line is None:
                break
            if len(updates) > limits.BODY_BYTES // 100:
                raise TooLarge("The push names too many refs.")
            if update := _UPDATE.fullmatch(line):
                updates.append(_Update(*update.groups()))
            elif not line.startswith("shallow "):
                raise InvalidInput("The body is not a git push.")
        return updates

    async def _take(self, updates: list[_Update]) -> None:
        _require_writable(self.access, updates)
        repository = self.access.repository
        with scratch_in(repository.folder) as scratch:
            quarantined = repository.adding(Path(scratch))
            pack = await self._receive(quarantined.git, Path(scratch))
            sent = await _objects_in(quarantined.git, pack)
            await self._require_own(quarantined.git, [update.new for update in updates], sent)
            await self._require_no_leak(quarantined, updates)
            # The upload may have outlasted the booking, or the token.
            try:
                _require_writable(await self.admit_again(), updates)
            except (Unauthorized, NotFound) as error:
                raise _Refused(error.detail) from None
            await _keep(repository, pack, len(sent))
        fault_point("pack_kept")
        await self._move(updates)
        fault_point("ref_moved")

    async def _receive(self, git: Git, folder: Path) -> Path:
        async with git.started("index-pack", "--stdin", "--strict") as process, background() as tasks:
            assert process.stdin
            assert process.stderr
            complaint = tasks.start(process.stderr.read())
            async for chunk in self.body.rest():
                if self.body.size > self.pack_bytes:
                    raise _Refused(
                        f"The push exceeds the limit of {self.pack_bytes / 2**20:g} MiB. Take the large files out: "
                        "rewrite the commits that added them, since a commit that deletes them is not enough."
                    )
                if not process.stdin.is_closing():
                    process.stdin.write(chunk)
                    with suppress(ConnectionError):
                        await process.stdin.drain()
            process.stdin.close()
            if (code := await process.wait()) < 0:
                raise GitKilled(f"git index-pack was killed by signal {-code}")
            if code:
                require_room(folder)
                raise _Refused(f"The pack is malformed. Git said: {(await complaint)[-1500:].decode(errors='replace')}")
        return next(folder.glob("pack/*.pack"))

    async def _require_own(self, git: Git, commits: list[str], sent: set[str]) -> None:
        """All that they reach was sent, or could be fetched."""
        shown = list((await self.access.shown()).values())
        walk = ("rev-list", "--objects", "--no-object-names", "--stdin")
        reached = await git.run(*walk, stdin=as_lines([*commits, *(f"^{tip}" for tip in shown)]))
        borrowed = {*reached.text.split(), *commits} - sent - {*shown}
        if borrowed and not reached.code:
            # That walk leaves out only what the nearest commits hold, and not, say, a file that a revert brings back.
            borrowed -= set((await git(*walk, stdin=as_lines(shown))).split())
        if borrowed or reached.code:
            raise _Refused("The commits need objects that were not sent. Fetch, with all history, and push again.")
        if set((await git("cat-file", "--batch-check=%(objecttype)", stdin=as_lines(commits))).split()) != {"commit"}:
            raise _Refused("A branch must point at a commit.")

    async def _require_no_leak(self, repository: Repository, updates: list[_Update]) -> None:
        """The landing decides. This tells the agent early, and keeps the commits out of the train's repository."""
        project, texts = self.access.project, {}
        if not project.files:
            return
        with suppress(VaultLocked, RepositoryUnusable):
            texts = await self.train.supplied_files(project)
        for update in updates:
            (queue,) = self.access.queues([update.ref])
            if reasons := await leaks(repository, project.base, update.new, queue, project.files, texts):
                raise _Refused(" ".join(reasons))

    async def _move(self, updates: list[_Update]) -> None:
        repository, stored = self.access.repository, self.access.writable
        for update in updates:
            await repository.unlock(stored[update.ref])
        starts = await self.access.starts()
        orders = as_lines(
            f"update {stored[update.ref]} {update.new} {_NONE if update.ref in starts else update.old}"
            for update in updates
        )
        if (moved := await repository.git.run("update-ref", "--stdin", stdin=orders)).code:
            raise _Refused(f"The train failed to update the branch. Fetch, and push again. Git said: {moved.stderr}")


def _require_writable(access: Access, updates: list[_Update]) -> None:
    for update in updates:
        if why := access.why_not(update.ref):
            raise _Refused(why)
        if update.new == _NONE:
            raise _Refused("A queue's branch cannot be deleted. To start again, force a push of other commits.")


async def _objects_in(git: Git, pack: Path) -> set[str]:
    index = await asyncio.to_thread(pack.with_suffix(".idx").read_bytes)
    return {line.split()[1] for line in (await git("show-index", stdin=index)).splitlines()}


async def _keep(repository: Repository, pack: Path, objects: int) -> None:
    if objects < _LOOSE_OBJECTS and pack.stat().st_size < _LOOSE_BYTES:
        await repository.git("unpack-objects", "-q", stdin=pack.read_bytes())
    else:
        for part in (pack, pack.with_suffix(".idx")):  # The index last: git finds a pack by it.
            part.replace(repository.folder / "objects/pack" / part.name)
