"""A checkout with a private home and temp folder.

All three are the worker's, which can plant commands in them, so git runs there only inside the cage. Our own facts
lie beside them. A workspace exists once `made` does: whatever a crash left without it is thrown away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from domo_contracts.orders import Checkout
from domo_contracts.values import clipped, storable
from domo_runtime.git import GitFailed
from domo_sandbox.cage.cages import Cages, Job
from domo_sandbox.cage.policy import Policy
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.repositories import Base, Door, borrowing

_MAKE_SECONDS = 3600
_GIT_SECONDS = 300
_OUTPUT_BYTES = 2**20

# This is `git clone --shared`, which itself refuses a cache that another user owns.
_MAKE = """
cache=$1 base=$2 base_commit=$3 branch=$4 commit=$5 source=$6
git init --quiet --initial-branch="$branch"
printf '%s\\n' "$cache/objects" >.git/objects/info/alternates
git remote add origin "$cache"
upload="git -c safe.directory='*' upload-pack"
git config remote.origin.uploadpack "$upload"
git update-ref "refs/remotes/origin/$base" "$base_commit"
git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$base"
[ -z "$source" ] || git fetch --quiet --no-tags --no-write-fetch-head --upload-pack="$upload" "$source" refs/heads/start
git reset --quiet --hard "$commit"
"""
# Nothing runs in the workspace now, so a lock is what a killed git left.
_CATCH_UP = """
cache=$1 base=$2 base_commit=$3
find .git -type f -name '*.lock' -delete
printf '%s\\n' "$cache/objects" >.git/objects/info/alternates
git --git-dir=.git -c core.hooksPath=/dev/null update-ref "refs/remotes/origin/$base" "$base_commit"
"""


@dataclass(frozen=True)
class Start:
    """A commit that is not the base, and the ref under which the train has it."""

    commit: str
    ref: str


class Workspace:
    def __init__(self, root: Path, cache: Path, cages: Cages, private: Sequence[Path]) -> None:
        self.root = root
        self.cache = cache
        self.cages = cages
        self._private = private
        self.checkout, self.home, self.tmp = root / "checkout", root / "home", root / "tmp"
        self._made, self._set_up = root / "made", root / "set-up"

    def exists(self) -> bool:
        return self._made.exists()

    def policy(self, read: Sequence[Path] = (), path: Sequence[Path] = ()) -> Policy:
        write = (self.checkout, self.home, self.tmp)
        return Policy(self.checkout, self.home, self.tmp, (self.cache, *read), write, self._private, path)

    def read_only_policy(self) -> Policy:
        """Without the worker's home, where git would read its global configuration."""
        return Policy(self.checkout, Path("/nonexistent"), self.tmp, (self.cache, self.checkout), (), self._private)

    async def make(self, checkout: Checkout, base: Base, door: Door, start: Start | None) -> None:
        await folders.remove(self.root)
        folders.make_ours(self.root)
        facts = (str(self.cache), checkout.base, base.commit, checkout.branch)
        if start is None:
            await self.script(_MAKE, *facts, base.commit, "", seconds=_MAKE_SECONDS)
        else:
            async with borrowing(self.root / "start.git", self.cache) as git:
                await door.fetch(git, start.ref, "refs/heads/start")
                await self.script(
                    _MAKE, *facts, start.commit, str(git.folder), read=[git.folder], seconds=_MAKE_SECONDS
                )
        self._made.touch()

    async def catch_up(self, checkout: Checkout, base: Base) -> None:
        """Moves `origin/<base>`. Raises `GitFailed` if the worker has broken its repository."""
        await self.script(_CATCH_UP, str(self.cache), checkout.base, base.commit)

    def is_set_up(self, command: str) -> bool:
        return self._set_up.exists() and self._set_up.read_bytes() == command.encode()

    def record_set_up(self, command: str | None) -> None:
        """None while one runs: if it fails halfway, the one before it no longer holds either."""
        self._set_up.write_bytes((command or "").encode())

    async def empty_given(self) -> Path:
        """The folder that the next run can read but not change."""
        await folders.remove(self.root / "given")
        return folders.make_ours(self.root / "given")

    async def script(self, text: str, *args: str, read: Sequence[Path] = (), seconds: float = _GIT_SECONDS) -> bytes:
        """Runs git commands of ours in the cage, offline. Returns the start of their output, or raises `GitFailed`."""
        for folder in (self.checkout, self.home, self.tmp):
            folders.make_workers(folder)
        stdout, stderr = bytearray(), bytearray()
        job = Job(("/bin/sh", "-ec", text, "sh", *args), self.policy(read))
        async with self.cages.started(
            job,
            lambda data: stdout.extend(data[: _OUTPUT_BYTES - len(stdout)]),
            lambda data: stderr.extend(data[: _OUTPUT_BYTES - len(stderr)]),
        ) as caged:
            in_time = await caged.exits_within(seconds)
        if not in_time:
            raise GitFailed(f"git did not finish in {seconds:g} seconds")
        if caged.exit_code:
            said = clipped(storable(stderr.decode(errors="replace")).strip(), 4000)
            raise GitFailed(said or f"git exited with {caged.exit_code}")
        return bytes(stdout)
