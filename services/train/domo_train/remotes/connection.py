"""Lists, fetches from and pushes to a remote. Every call has a time limit, and fails with `RepositoryUnusable`."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import WeakValueDictionary

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.projects import Project
from domo_contracts.repositories import Remote, base_ref
from domo_runtime import lfs
from domo_runtime.bus import Bus
from domo_runtime.git import Finished, Git, GitFailed
from domo_runtime.lfs import Pointer, Store
from domo_runtime.redaction import Redactor
from domo_train.forges.connection import Forges
from domo_train.remotes import failures, large_files
from domo_train.remotes.addresses import Http, Local, Ssh, parse_address
from domo_train.remotes.credentials import over_http, over_ssh, read_secret
from domo_train.remotes.local import LocalRepository
from domo_train.repositories.store import Repository

_FETCH = ("fetch", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_LIST_SECONDS = 30
_FETCH_SECONDS = 1500
_PUSH_SECONDS = 600
_NAMED_BRANCHES = 20


class OutcomeUnknown(Exception):
    """A push may or may not have moved the base. Its text says what went wrong."""


@dataclass(frozen=True)
class Connection:
    _remote: Remote | Project
    _git: Git
    """Knows the remote as `origin`."""
    _local: LocalRepository | None
    _known_hosts: Path
    _redact: Redactor

    async def probe(self, base: str | None) -> str:
        """The base, which by default is the remote's default branch."""
        with self._explaining():
            if base is None:
                base = await self._default_branch()
            if base.startswith("-") or base == "HEAD" or (await self._git.run("check-ref-format", base_ref(base))).code:
                raise RepositoryUnusable(f"{base!r} cannot be the name of a branch. Give a base such as main.")
            await self._tip(base)
            if self._local and await self._local.is_shallow():
                raise RepositoryUnusable(failures.shallow(self._remote.repo))
        return base

    async def probe_pushing(self) -> None:
        """A server refuses even a rehearsal to one who may not push. Git wants a repository for it."""
        with self._explaining(), TemporaryDirectory() as folder:
            git = self._git.using(env={"GIT_DIR": folder})
            await git("init", "--quiet", "--bare")
            await git("push", "--dry-run", "origin", ":refs/heads/domo/probe", timeout=_LIST_SECONDS)

    async def fetch(self, repository: Repository, base: str) -> str:
        """Brings the repository's base up to date, and returns its commit."""
        ref = base_ref(base)
        async with repository.base_lock:
            with self._explaining():
                # Listing first finds out quickly that a remote is silent. A fetch has to be given much longer.
                if (tip := await self._tip(base)) == await repository.commit(ref):
                    return tip
                await repository.make_room_for(base)
                fetched = await self._git.run(*_FETCH, "origin", f"+{ref}:{ref}", timeout=_FETCH_SECONDS)
                if "shallow roots are not allowed" in fetched.stderr:  # Only a warning, to git.
                    raise RepositoryUnusable(failures.shallow(self._remote.repo))
                if fetched.code:
                    raise GitFailed(fetched.stderr)
                return await repository.git("rev-parse", "--verify", ref)

    async def fetch_all(self, repository: Repository) -> None:
        """Makes the repository's branches and tags the same as the remote's."""
        async with repository.base_lock:
            with self._explaining():
                listing = await self._git("ls-remote", "--heads", "--tags", "--refs", "origin", timeout=_LIST_SECONDS)
                theirs = {ref: name for name, ref in re.findall(r"^(\w+)\t(.+)$", listing, re.M)}
                if theirs != await repository.refs("refs/heads", "refs/tags"):
                    repository.remove_locks()
                    refspecs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
                    await self._git(*_FETCH, "--quiet", "--prune", "origin", *refspecs, timeout=_FETCH_SECONDS)

    async def fetch_commit(self, commit: str) -> bool:
        """One that is on no branch, which not every server gives out."""
        with self._explaining():
            return (await self._git.run(*_FETCH, "origin", commit, timeout=_FETCH_SECONDS)).code == 0

    async def fetch_large_files(self, pointers: Sequence[Pointer], store: Store) -> None:
        """Those that the remote lacks are left out."""
        with self._explaining():
            if self._local:
                await self._local.fetch_large_files(pointers, store)
            else:
                await large_files.fetch(self._git, pointers, store)

    async def push_large_files(self, repository: Repository, queue: int, base_commit: str, commit: str) -> None:
        """Those that the queue has sent for these commits."""
        sent, known = repository.large_files_of(queue), repository.large_files
        if not sent.folder.exists():
            return
        found = await lfs.pointers(repository.git, commit, f"^{base_commit}")
        if not (pointers := [pointer for pointer in found if sent.has(pointer) and not known.has(pointer)]):
            return
        try:
            if self._local:
                await self._local.push_large_files(pointers, sent)
            else:
                await large_files.push(self._git, pointers, sent)
        except GitFailed as error:
            cause = f"{self._remote.repo} does not take the Git LFS files. Check that it has LFS on, and room for them."
            raise RepositoryUnusable(failures.quoting(cause, self._redact(str(error)))) from None
        for pointer in pointers:
            known.path(pointer).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                known.path(pointer).hardlink_to(sent.path(pointer))

    async def rehearse(self, repository: Repository, base: str, base_commit: str, commit: str) -> None:
        """Raises what can be known against that push without making it."""
        with self._explaining():
            git = await self._pusher(repository, base, base_commit, commit)
            rehearsed = await git.run(*_push(base, base_commit, commit), "--dry-run", timeout=_LIST_SECONDS)
            if rehearsed.code:
                raise self._refusal(rehearsed, base) or GitFailed(rehearsed.stderr)

    async def push(self, repository: Repository, base: str, base_commit: str, commit: str) -> None:
        """Moves the base from exactly `base_commit` to `commit`. After `RepositoryUnusable` it has surely not."""
        with self._explaining():
            git = await self._pusher(repository, base, base_commit, commit)
        pushing = asyncio.create_task(git.run(*_push(base, base_commit, commit), timeout=_PUSH_SECONDS))
        try:
            pushed = await (asyncio.shield(pushing) if self._local else pushing)
        except asyncio.CancelledError:
            await pushing  # A train that is stopping leaves no checkout half updated.
            raise
        except GitFailed as error:
            raise OutcomeUnknown(self._explained(str(error))) from None
        if pushed.code:
            raise self._refusal(pushed, base) or OutcomeUnknown(self._explained(pushed.stderr))
        if self._local:
            await self._local.after_push(base, base_commit, commit)
        async with repository.base_lock:
            if await repository.commit(base_ref(base)) == base_commit:
                await repository.move(base_ref(base), commit)

    async def branch(self, name: str) -> str | None:
        """Its commit, if the remote has that branch."""
        ref = base_ref(name)
        with self._explaining():
            listing = await self._git("ls-remote", "--heads", "origin", ref, timeout=_LIST_SECONDS)
        return next((line[:40] for line in listing.splitlines() if line.endswith(f"\t{ref}")), None)

    async def move_branch(self, name: str, old: str | None, new: str | None) -> None:
        """Only if it is still at `old`, so nobody else's commits are lost. None stands for no such branch."""
        with self._explaining():
            pushed = await self._git.run(*_push(name, old or "", new or ""), timeout=_PUSH_SECONDS)
            if pushed.code:
                raise self._refusal(pushed, name) or GitFailed(pushed.stderr)

    async def _pusher(self, repository: Repository, base: str, base_commit: str, commit: str) -> Git:
        if not await repository.contains(commit, base_commit):
            raise ValueError(f"Pushing {commit} over {base_commit} would need force.")
        if self._local:
            return self._git.using(config=await self._local.push_route(repository, base, base_commit, commit))
        return self._git

    def _refusal(self, pushed: Finished, base: str) -> RepositoryUnusable | None:
        verdict = re.search(r"^!\t.*\t(\[(?:remote )?rejected\].*)", pushed.text, re.M)
        if not verdict and not re.search(r"RPC failed; HTTP 4\d\d", pushed.stderr):
            return None
        cause = f"{self._remote.repo} refuses the push to {base}. Check the branch's protection and the remote's hooks."
        said = f"{verdict[1]}\n{pushed.stderr}" if verdict else pushed.stderr
        return RepositoryUnusable(failures.quoting(cause, self._redact(said)))

    async def _default_branch(self) -> str:
        listing = await self._git("ls-remote", "--symref", "origin", "HEAD", timeout=_LIST_SECONDS)
        if default := re.match(r"ref: refs/heads/([^\t]+)\tHEAD$", listing, re.M):
            return default[1]
        # As after `git init --bare` and a push of `main`, when HEAD still names `master`.
        branches = list(await self._branches())
        if len(branches) > 1:
            raise RepositoryUnusable(f"{self._remote.repo} has no default branch. {_choose_from(branches)}")
        return branches[0]

    async def _tip(self, base: str) -> str:
        branches = await self._branches()
        if base not in branches:
            raise RepositoryUnusable(f"{self._remote.repo} has no branch {base!r}. {_choose_from(list(branches))}")
        if len(branches[base]) != 40:
            raise RepositoryUnusable(f"{self._remote.repo} names its objects by SHA-256. The train needs SHA-1.")
        return branches[base]

    async def _branches(self) -> dict[str, str]:
        listing = await self._git("ls-remote", "--heads", "origin", timeout=_LIST_SECONDS)
        if not listing:
            raise RepositoryUnusable(f"{self._remote.repo} is empty. Give it a first commit on a branch.")
        return {name: commit for commit, name in re.findall(r"^(\w+)\trefs/heads/(.+)$", listing, re.M)}

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except GitFailed as error:
            raise RepositoryUnusable(self._explained(str(error))) from None

    def _explained(self, said: str) -> str:
        return failures.explained(self._redact(said), self._remote.repo, self._remote.credential, self._known_hosts)


def _push(base: str, base_commit: str, commit: str) -> tuple[str, ...]:
    # On the base the lease forces nothing, since the commit descends from `base_commit`. It only narrows the push: a
    # plain one would also succeed on a base that was rewound, and bring back what was taken off it.
    ref = base_ref(base)
    return ("push", "--porcelain", f"--force-with-lease={ref}:{base_commit}", "origin", f"{commit}:{ref}")


def _choose_from(branches: list[str]) -> str:
    more = len(branches) - _NAMED_BRANCHES
    listed = ", ".join(branches[:_NAMED_BRANCHES]) + (f" and {more:,} more" if more > 0 else "")
    return f"Name one of these as the base: {listed}."


class Remotes:
    def __init__(self, bus: Bus, folder: Path) -> None:
        self.forges = Forges(bus)
        self._bus = bus
        self._known_hosts = folder / "known_hosts"
        # Without the ceiling, a repository around the train's folder would lend its configuration.
        self._nowhere = Git(folder, env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
        self._downloads = WeakValueDictionary[Path, asyncio.Lock]()

    @asynccontextmanager
    async def connect(self, remote: Remote | Project, repository: Repository | None) -> AsyncIterator[Connection]:
        """Only probing needs no repository. Raises `VaultLocked` if the credential cannot be read yet."""
        address = parse_address(remote.repo)
        git = repository.git if repository else self._nowhere
        secret = None if isinstance(address, Local) else await self._secret(remote, address)
        local = None
        with ExitStack() as stack:
            match address:
                case Local(path):
                    local = LocalRepository(path)
                    git = git.using(config=local.fetch_route(), env={"GIT_ALLOW_PROTOCOL": "file"})
                case Http():
                    git = over_http(git, address, secret)
                case Ssh(url):
                    git = stack.enter_context(over_ssh(git, url, secret, self._known_hosts))
            # A server may repeat the token in its refusal.
            redact = Redactor([secret, secret.partition(":")[2]] if secret else [])
            yield Connection(remote, git, local, self._known_hosts, redact)

    async def obtain_large_files(
        self, remote: Remote | Project, repository: Repository, pointers: Sequence[Pointer]
    ) -> None:
        """Afterwards the repository has all of them that the remote has. A file on its way is waited for."""
        store = repository.large_files
        async with AsyncExitStack() as locks:
            # In one order, so that two requests cannot wait for each other.
            for path in sorted({store.path(pointer) for pointer in pointers if not store.has(pointer)}):
                await locks.enter_async_context(self._downloads.setdefault(path, asyncio.Lock()))
            if lacking := [pointer for pointer in pointers if not store.has(pointer)]:
                async with self.connect(remote, repository) as connection:
                    await connection.fetch_large_files(lacking, store)

    async def _secret(self, remote: Remote | Project, address: Http | Ssh) -> str | None:
        if isinstance(address, Http) and remote.forge_access and remote.forge_access.app:
            return await self.forges.token_for_git(remote.forge_access)
        return await read_secret(self._bus, remote.credential) if remote.credential else None
