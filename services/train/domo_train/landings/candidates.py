"""Builds a landing's candidate: the queue's work on top of the base.

It works on objects and a scratch index. The repository has no hooks and defines no filter or merge driver, so whatever
a commit holds, nothing is executed. The same inputs give the same commit, so building again never costs a check.
"""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from domo_contracts.landings import LandingRequest
from domo_contracts.projects import MergeMethod
from domo_runtime.git import GitFailed
from domo_runtime.scratch import scratch_in
from domo_train.landings.pulls.wording import without_commands
from domo_train.landings.trailers import with_trailer
from domo_train.repositories.diffs import patch_identity
from domo_train.repositories.history import Work, own_work
from domo_train.repositories.store import Repository, shown

_NAMED_FILES = 100


@dataclass(frozen=True)
class Candidate:
    commit: str
    tree: str
    patch: str


@dataclass(frozen=True)
class Conflict:
    files: tuple[str, ...]


def recipe(request: LandingRequest) -> str:
    """Changes when the same head on the same base would give another candidate, or another verdict on it."""
    project = request.project
    message = _squash_message(request) if project.merge is MergeMethod.SQUASH else None
    marks = [request.head_audited, request.head_confirmed]
    settings = [project.author, message, project.files, project.protected_paths, project.forge, marks]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


async def build(
    repository: Repository, request: LandingRequest, base_commit: str, *, retried: bool = False
) -> Candidate | Conflict | None:
    """None if the work changes nothing on that base."""
    work = await own_work(repository, request.project.base, request.head)
    if not work.commits:
        return None
    if not work.forks:
        options = ("-r", "-z", "--name-only", "--diff-filter=AMT")
        differing = await repository.git.run("diff-tree", *options, base_commit, request.head, allow=(0,))
        return _conflict(differing.stdout.split(b"\0")[:-1])
    # A verdict sticks to a commit. So each attempt, and each retry, gets one of its own: the same, but a little later.
    commit = await _Builder(repository, request, work).build(base_commit, delay=2 * (request.attempt - 1) + retried)
    if commit is None or isinstance(commit, Conflict):
        return commit
    return Candidate(commit.id, commit.tree, await patch_identity(repository, base_commit, commit.id))


async def keeps_the_patch(repository: Repository, request: LandingRequest, candidate: Candidate) -> bool:
    """Whether the candidate makes the very changes that the head makes where it forked."""
    if await repository.tree(request.head) == candidate.tree:
        return True
    forks = (await own_work(repository, request.project.base, request.head)).forks
    return len(forks) == 1 and await patch_identity(repository, forks[0], request.head) == candidate.patch


async def merged(repository: Repository, forks: list[str], ours: str, theirs: str) -> str | Conflict:
    """The tree of a three-way merge."""
    # `merge-tree --write-tree` needs git 2.38. This is as cheap: to git, a file that is missing from the work
    # tree is unchanged, so only the files that the merge touches are ever written.
    with scratch_in(repository.folder) as scratch:
        files = Path(scratch, "files")
        files.mkdir()
        git = replace(repository.git, folder=files).using(
            config={"core.symlinks": "false"},
            env={"GIT_WORK_TREE": str(files), "GIT_INDEX_FILE": f"{scratch}/index"},
        )
        await git("read-tree", ours)
        merge = await git.run("merge-recursive", *forks, "--", ours, theirs)
        if merge.code == 0:
            return await git("write-tree")
        if merge.code != 1:
            raise GitFailed(merge.stderr)
        unmerged = await git.run("ls-files", "--unmerged", "-z", allow=(0,))
    paths = [entry.partition(b"\t")[2] for entry in unmerged.stdout.split(b"\0")[:-1]]
    # Where a file meets a folder, git moves one aside and names it for its commit.
    return _conflict([re.sub(f"~(?:{ours}|{theirs})$".encode(), b"", path) for path in paths])


def _conflict(paths: list[bytes]) -> Conflict:
    return Conflict(tuple(map(shown, sorted(set(paths))[:_NAMED_FILES])))


def _squash_message(request: LandingRequest) -> str:
    return "\n\n".join([request.title, *request.briefs]) + "\n"


@dataclass(frozen=True)
class _Stamp:
    person: bytes
    seconds: int
    zone: bytes

    @staticmethod
    def parse(line: bytes) -> "_Stamp":
        parts = re.fullmatch(rb"(.*>) (\d+) (\S+)", line)
        return _Stamp(parts[1], int(parts[2]), parts[3]) if parts else _Stamp(line, 0, b"+0000")

    def __bytes__(self) -> bytes:
        return b"%s %d %s" % (self.person, self.seconds, self.zone)


@dataclass(frozen=True)
class _Commit:
    id: str
    tree: str
    parent: str | None
    author: _Stamp
    committer: _Stamp
    message: bytes


class _Builder:
    def __init__(self, repository: Repository, request: LandingRequest, work: Work) -> None:
        self._repository = repository
        self._git = repository.git
        self._request = request
        self._work = work

    async def build(self, base_commit: str, *, delay: int) -> _Commit | Conflict | None:
        base = await self._read(base_commit)
        tip = await self._put_on(base)
        if isinstance(tip, Conflict):
            return tip
        if tip.tree == base.tree:
            return None
        later = replace(tip.committer, seconds=tip.committer.seconds + delay)
        return await self._store(replace(tip, committer=later)) if delay else tip

    async def _put_on(self, base: _Commit) -> _Commit | Conflict:
        rebased = await self._rebase(base) if self._request.project.merge is MergeMethod.REBASE else None
        if rebased and all(len(parents) == 1 for parents in self._work.commits.values()):
            return rebased
        # A rebase skips merge commits, and with them the conflicts that they resolved. So the work as a whole decides
        # what lands, and it lands as one commit unless the rebase came to the same.
        head, forks = await self._read(self._request.head), self._work.forks
        tree = head.tree if forks == [base.id] else await merged(self._repository, forks, base.id, head.id)
        if isinstance(tree, Conflict):
            return tree
        if rebased and rebased.tree == tree:
            return rebased
        squashed = replace(head, message=_squash_message(self._request).encode())
        return await self._write(squashed, tree, base)

    async def _rebase(self, tip: _Commit) -> _Commit | None:
        """None if one of the commits conflicts. Those that the base has made redundant are dropped."""
        trees = {tip.id: tip.tree}
        for name, parents in self._work.commits.items():
            if len(parents) > 1:
                continue
            if not parents:
                return None
            commit = await self._read(name)
            trees[name] = commit.tree
            undisturbed = (trees.get(parents[0]) or await self._repository.tree(parents[0])) == tip.tree
            tree = commit.tree if undisturbed else await merged(self._repository, parents, tip.id, name)
            if isinstance(tree, Conflict):
                return None
            if tree != tip.tree:
                tip = await self._write(commit, tree, tip)
        return tip

    async def _read(self, name: str) -> _Commit:
        raw = await self._git.run("cat-file", "commit", name, allow=(0,))
        head, _, message = raw.stdout.partition(b"\n\n")
        headers = dict(line.partition(b" ")[::2] for line in reversed(head.split(b"\n")))
        author, committer = _Stamp.parse(headers[b"author"]), _Stamp.parse(headers[b"committer"])
        if b"encoding" in headers:  # What lands is in UTF-8, as are the project's author and a squash's message.
            form = "--format=format:%an <%ae>%n%cn <%ce>%n%B"
            told = await self._git.run("log", "-1", "--encoding=UTF-8", "--no-mailmap", form, name, allow=(0,))
            wrote, committed, message = told.stdout.split(b"\n", 2)
            author, committer = replace(author, person=wrote), replace(committer, person=committed)
        tree, parent = headers[b"tree"].decode(), headers.get(b"parent", b"").decode() or None
        return _Commit(name, tree, parent, author, committer, message)

    def _credited(self, commit: _Commit) -> _Commit:
        if self._request.project.author is None:
            return commit
        person = self._request.project.author.encode()
        return replace(
            commit, author=replace(commit.author, person=person), committer=replace(commit.committer, person=person)
        )

    async def _write(self, model: _Commit, tree: str, parent: _Commit) -> _Commit:
        """A commit like `model`, but with the queue's trailer, and without a signature, which would no longer hold."""
        model = self._credited(model)
        committer = replace(model.committer, seconds=max(model.committer.seconds, parent.committer.seconds))
        message = model.message
        if self._request.project.by_pull_request:  # It may not be UTF-8, and Latin-1 keeps every byte.
            message = without_commands(message.decode("latin-1")).encode("latin-1")
        message = with_trailer(message, self._request.queue)
        return await self._store(replace(model, tree=tree, parent=parent.id, committer=committer, message=message))

    async def _store(self, commit: _Commit) -> _Commit:
        headers = [f"tree {commit.tree}\nparent {commit.parent}".encode()]
        headers.append(b"author %s\ncommitter %s" % (commit.author, commit.committer))
        raw = b"\n".join(headers) + b"\n\n" + commit.message
        return replace(commit, id=await self._git("hash-object", "-t", "commit", "-w", "--stdin", stdin=raw))
