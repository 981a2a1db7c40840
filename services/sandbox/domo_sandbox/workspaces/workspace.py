"""A checkout with a private home and temp folder.

All three are the worker's, which can plant commands in them, so git runs there only inside the cage. Our own facts
lie beside them. A workspace exists once `made` does: whatever a crash left without it is thrown away.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domo_contracts.orders import Checkout, CheckoutMode
from domo_contracts.repositories import Submodule
from domo_contracts.values import clipped, storable
from domo_runtime.disks import require_room
from domo_runtime.git import GitFailed
from domo_sandbox.cage.cages import Cages, Job
from domo_sandbox.cage.policy import Policy
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.repositories import Base, submodule_cache, workers_config

_MAKE_SECONDS = 3600
_GIT_SECONDS = 300
_OUTPUT_BYTES = 2**20

_CONFIGURE = """
config=$1 cache=$2 base=$3 base_commit=$4
[ -n "$GIT_CONFIG_GLOBAL" ] || git config --global --replace-all include.path "$config" 'workers-config$'
"""
# This is `git clone --shared`, which itself refuses a cache that another user owns.
_MAKE = f"""{_CONFIGURE}
branch=$5 commit=$6 source=$7
git init --quiet --initial-branch="$branch"
printf '%s\\n' "$cache/objects" >.git/objects/info/alternates
git remote add origin "$cache"
upload="git -c safe.directory='*' upload-pack"
git config remote.origin.uploadpack "$upload"
git update-ref "refs/remotes/origin/$base" "$base_commit"
git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$base"
[ -z "$source" ] || git fetch --quiet --no-tags --no-write-fetch-head --upload-pack="$upload" "$source" refs/heads/start
[ -z "$source" ] || [ ! -d "$source/lfs" ] || cp -R "$source/lfs" .git/
git reset --quiet --hard "$commit"
"""
# Nothing runs in the workspace now, so a lock is what a killed git left. A restore may have moved the cache.
_CATCH_UP = f"""
find .git -type f -name '*.lock' -delete
rm -f "$HOME/.gitconfig.lock"
printf '%s\\n' "$2/objects" >.git/objects/info/alternates
{_CONFIGURE}
git --git-dir=.git config remote.origin.url "$cache"
git --git-dir=.git -c core.hooksPath=/dev/null update-ref "refs/remotes/origin/$base" "$base_commit"
"""
# What git ignores stays, since `setup` made it.
_FOLLOW = f"""{_CATCH_UP}
git reset --quiet --hard "$5"
git clean --quiet -ffd
"""
# A submodule that is there is the worker's, and stays at its commit unless it is to be reset.
_SUBMODULES = """
reset=$1; shift
while [ $# -gt 0 ]; do
    parent=./$1 path=$2 name=$3 cache=$4 url=$5; shift 5
    [ -e "$parent/.git" ] || continue
    git -C "$parent" config "submodule.$name.url" "$url"
    if [ -e "$parent/$path/.git" ]; then
        (cd "$parent/$path"
         printf '%s\\n' "$cache/objects" >"$(git rev-parse --git-path objects/info/alternates)"
         git config remote.origin.url "$url")
        [ -n "$reset" ] || continue
    fi
    git -C "$parent" ls-files --error-unmatch -- ":(literal)$path" >/dev/null 2>&1 || continue
    git -C "$parent" submodule --quiet update --init --checkout --force --reference "$cache" -- ":(literal)$path"
done
"""
_UNSAVED = """
git --git-dir=.git rev-list --max-count=1 --all --not --remotes=origin "$@"
git --git-dir=.git -c core.fsmonitor=false status --porcelain
"""


@dataclass(frozen=True)
class Start:
    """A commit that is not the base, and the ref under which the train has it."""

    commit: str
    ref: str


class Workspace:
    def __init__(
        self, root: Path, cache: Path, cages: Cages, private: Sequence[Path], of: Checkout, *, disposable: bool = False
    ) -> None:
        self.root = root
        self.cache = cache
        self.cages = cages
        self.disposable = disposable
        """It serves one run, and is removed afterwards."""
        self.is_blind = of.mode == CheckoutMode.EXPORT
        self._private = private
        self._generation = str(of.generation)
        # A worker that may only read the checkout must not steer our git, which may write it, from its home.
        self._env = {"GIT_CONFIG_GLOBAL": str(workers_config(cache))} if of.read_only else {}
        self.checkout, self.home, self.tmp = root / "checkout", root / "home", root / "tmp"
        self._made, self._set_up, self._saved = root / "made", root / "set-up", root / "saved"

    def exists(self) -> bool:
        return self._made.exists() and not self.is_stale()

    def is_stale(self) -> bool:
        return self._made.exists() and self._made.read_text() != self._generation

    def policy(self, read: Sequence[Path] = (), path: Sequence[Path] = ()) -> Policy:
        write = (self.checkout, self.home, self.tmp)
        if self.is_blind:
            # The cache has the history, and /proc the command lines of other workers.
            return Policy(self.checkout, self.home, self.tmp, read, write, (*self._private, Path("/proc")), path)
        return Policy(self.checkout, self.home, self.tmp, (self.cache, *read), write, self._private, path)

    def read_only_policy(self) -> Policy:
        """Without the worker's home, where git would read its global configuration."""
        return Policy(self.checkout, Path("/nonexistent"), self.tmp, (self.cache, self.checkout), (), self._private)

    async def make(self, checkout: Checkout, base: Base, commit: str | None = None, source: Path | None = None) -> None:
        """In an empty checkout: at the base, or at a commit that the repository `source` has as `start`."""
        folders.make_ours(self.root)
        self.record_set_up(None)
        start = (checkout.branch, commit or base.commit, str(source or ""))
        read = [source] if source else []
        await self.script(_MAKE, *self._facts(checkout, base), *start, read=read, seconds=_MAKE_SECONDS)
        self.record_saved(commit or base.commit)
        self._record_made()

    async def adopt(self, files: Path) -> None:
        """Makes that folder the checkout. The home stays, unless it is of another generation."""
        await (folders.remove(self.checkout) if self.exists() else self.remove())
        folders.make_ours(self.root)
        files.rename(self.checkout)
        for folder in (self.home, self.tmp):
            folders.make_workers(folder)
        self._record_made()

    def _record_made(self) -> None:
        draft = self._made.with_suffix(".new")
        draft.write_text(self._generation)
        draft.replace(self._made)

    async def remove(self) -> None:
        await remove_workspace(self.root)

    async def catch_up(self, checkout: Checkout, base: Base) -> None:
        """Moves `origin/<base>`. Raises `GitFailed` if the worker has broken its repository."""
        await self.script(_CATCH_UP, *self._facts(checkout, base))

    async def follow(self, checkout: Checkout, base: Base, commit: str) -> None:
        """Moves the files as well, to a commit that the checkout has or borrows."""
        await self.script(_FOLLOW, *self._facts(checkout, base), commit, seconds=_MAKE_SECONDS)
        self.record_saved(commit)

    async def tree(self) -> str:
        """Of what is checked out."""
        return (await self.script("git write-tree")).decode().strip()

    def _facts(self, checkout: Checkout, base: Base) -> tuple[str, ...]:
        return (str(workers_config(self.cache)), str(self.cache), checkout.base, base.commit)

    async def check_out_submodules(self, modules: Iterable[Submodule], *, reset: bool) -> None:
        words: list[str] = []
        for module in modules:
            cache = submodule_cache(self.cache, module.key)
            words += (module.parent, module.path, module.name, str(cache), cache.as_uri())
        await self.script(_SUBMODULES, "yes" if reset else "", *words, seconds=_MAKE_SECONDS)

    def record_saved(self, commit: str) -> None:
        """The train has it."""
        self._saved.write_text(commit)

    async def holds_unsaved_work(self) -> bool:
        """Commits that the train lacks, or files that are in no commit. In doubt it does."""
        try:
            return bool(await self.script(_UNSAVED, *self._saved.read_text().split()))
        except (GitFailed, FileNotFoundError):
            return True

    def is_set_up(self, command: str) -> bool:
        return self._set_up.exists() and self._set_up.read_bytes() == command.encode()

    def record_set_up(self, command: str | None) -> None:
        """None while one runs: if it fails halfway, the one before it no longer holds either."""
        self._set_up.write_bytes((command or "").encode())

    def is_untouched(self) -> bool:
        """It has only ever held commits of the base, and no agent has run in it."""
        return (self.root / "untouched").exists()

    def record_untouched(self) -> None:
        (self.root / "untouched").touch()

    def record_touched(self) -> None:
        (self.root / "untouched").unlink(missing_ok=True)

    async def empty_given(self) -> Path:
        """The folder that the next run can read but not change."""
        await folders.remove(self.root / "given")
        return folders.make_ours(self.root / "given")

    async def script(
        self,
        text: str,
        *args: str,
        read: Sequence[Path] = (),
        stdin: bytes = b"",
        output: Callable[[bytes], Any] | None = None,
        seconds: float = _GIT_SECONDS,
    ) -> bytes:
        """Runs commands of ours in the cage, offline, or raises `GitFailed`.

        Returns the start of their output, unless `output` is there to take all of it.
        """
        for folder in (self.checkout, self.home, self.tmp):
            folders.make_workers(folder)
        stdout, stderr = bytearray(), bytearray()
        job = Job(("/bin/sh", "-ec", text, "sh", *args), self.policy(read), env=self._env, stdin=stdin)
        async with self.cages.started(
            job,
            output or (lambda data: stdout.extend(data[: _OUTPUT_BYTES - len(stdout)])),
            lambda data: stderr.extend(data[: _OUTPUT_BYTES - len(stderr)]),
        ) as caged:
            in_time = await caged.exits_within(seconds)
        if not in_time:
            raise GitFailed(f"git did not finish in {seconds:g} seconds")
        if caged.exit_code:
            require_room(self.root)
            said = clipped(storable(stderr.decode(errors="replace")).strip(), 4000)
            raise GitFailed(said or f"git exited with {caged.exit_code}")
        return bytes(stdout)


async def remove_workspace(root: Path) -> None:
    (root / "made").unlink(missing_ok=True)  # So that what a crash leaves of it counts for nothing.
    await folders.remove(root)
