"""Sends what the shown refs reach, and nothing else of a repository that holds every queue's work.

Only version 0 of the protocol is spoken, whatever the client offers: version 2 serves any object whose id is known.
"""

import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from domo_contracts.errors import Forbidden, Unavailable
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.git import Git
from domo_runtime.loops import background
from domo_runtime.scratch import scratch_in
from domo_train.repositories.store import Repository, as_lines, feed
from domo_train.serving.packets import CHUNK_BYTES, FLUSH, Body, packet

log = structlog.get_logger(__name__)

_NAMING = re.compile(r"(want|have|shallow) ([0-9a-fA-F]{40})")


@dataclass(frozen=True)
class View:
    repository: Repository
    refs: dict[str, str]
    """Each with its object's id."""
    head: str

    async def advertisement(self) -> bytes:
        with self._git() as git:
            return (await git.run("upload-pack", "--stateless-rpc", "--advertise-refs", ".", allow=(0,))).stdout

    async def wishes(self, body: Body) -> bytes:
        """The request, less what it says of objects that are hidden.

        Git itself sends any tree or blob that is wanted, the parents of any commit that is called shallow, and deltas
        against any commit that the client claims to have.
        """
        lines = [(line, _NAMING.match(line or "")) async for line in body.lines()]
        visible = await self._visible({named[2].lower() for _, named in lines if named})
        kept = []
        for line, named in lines:
            if not named or named[2].lower() in visible:
                kept.append(FLUSH if line is None else packet(line))
            elif named[1] == "want":
                raise Forbidden("Only the refs that are shown may be fetched.")
        return b"".join(kept)

    async def answer(self, wishes: bytes) -> AsyncIterator[bytes]:
        # The reply has begun, so all that can be done on a full disk is to end it early.
        with suppress(Unavailable), full_disk_as_outage(), self._git() as git:
            async with git.started("upload-pack", "--stateless-rpc", ".") as process, background() as tasks:
                assert process.stdout
                assert process.stderr
                tasks.start(feed(process, wishes))
                complaint = tasks.start(process.stderr.read())
                while chunk := await process.stdout.read(CHUNK_BYTES):
                    yield chunk
                if await process.wait():
                    log.info("git ended a fetch", said=(await complaint).decode(errors="replace"))

    async def _visible(self, names: set[str]) -> set[str]:
        git, tips = self.repository.git, set(self.refs.values())
        if names <= tips:
            return names
        kinds = await git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=as_lines(names))
        commits = {name for name, kind in map(str.split, kinds.splitlines()) if kind == "commit"}
        hidden = await git("rev-list", "--stdin", stdin=as_lines([*commits, *(f"^{tip}" for tip in tips)]))
        return (commits - set(hidden.split())) | (names & tips)

    @contextmanager
    def _git(self) -> Iterator[Git]:
        """A passing repository with just these refs, around the real one's objects."""
        with scratch_in(self.repository.folder) as scratch:
            folder = Path(scratch)
            (folder / "refs").mkdir()
            (folder / "HEAD").write_text(f"ref: {self.head}\n")
            (folder / "packed-refs").write_bytes(as_lines(f"{name} {ref}" for ref, name in self.refs.items()))
            objects = os.fspath(self.repository.folder / "objects")
            yield Git(folder, env={"GIT_DIR": scratch, "GIT_OBJECT_DIRECTORY": objects})
