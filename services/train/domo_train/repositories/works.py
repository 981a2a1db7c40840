"""A queue's commit as Agora reads it: its tree, what it changes, and lines of its files."""

from collections.abc import Sequence

from domo_contracts import limits
from domo_contracts.errors import NotFound
from domo_contracts.repositories import base_ref, work_ref
from domo_contracts.turns import Excerpt, Span, Work
from domo_contracts.values import storable
from domo_train.repositories.history import own_work
from domo_train.repositories.store import Repository, shown

_FILE_BYTES = 16 * 2**20
_LINES = 200
_LINE_CHARS = 500
_SPANS_CHARS = 1_000_000


async def _held(repository: Repository, name: str) -> str:
    if commit := await repository.commit(name):
        return commit
    raise NotFound(f"The train does not hold {name}.")


async def keep(repository: Repository, base: str, queue: int, commit: str) -> Work:
    commit, ref = await _held(repository, commit), work_ref(queue, commit)
    if not await repository.commit(ref):
        await repository.move(ref, commit)
    forks = (await own_work(repository, base, commit)).forks
    fork = forks[0] if forks else await _held(repository, base_ref(base))
    listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", fork, commit)
    paths = (await repository.git.run(*listing, allow=(0,))).stdout.split(b"\0")[:-1]
    changed = [shown(path) for path in paths[: limits.CHANGED_PATHS]]
    return Work(commit=commit, tree=await repository.tree(commit), fork=fork, changed=changed)


async def excerpts(repository: Repository, commit: str, spans: Sequence[Span]) -> list[Excerpt]:
    listing = await repository.git.run("ls-tree", "-r", "-z", "--long", await _held(repository, commit), allow=(0,))
    entries = (entry.partition(b"\t") for entry in listing.stdout.split(b"\0")[:-1])
    wanted = {span.path for span in spans}
    facts = {shown(path): about.decode().split() for about, _, path in entries if shown(path) in wanted}
    found: dict[Span, Excerpt] = {}
    for path, (_, kind, blob, size) in facts.items():
        readable = kind == "blob" and int(size) <= _FILE_BYTES
        content = (await repository.git.run("cat-file", "blob", blob, allow=(0,))).stdout if readable else b""
        lines = content.removesuffix(b"\n").split(b"\n") if content else []
        for span in spans:
            if span.path == path:
                found[span] = Excerpt(lines=_cut(lines, span, _SPANS_CHARS // len(spans)), length=len(lines))
    return [found.get(span, Excerpt(lines=[], length=None)) for span in spans]


def _cut(lines: Sequence[bytes], span: Span, room: int) -> list[str]:
    kept = []
    for line in lines[span.first - 1 : span.last][:_LINES]:
        text = storable(line.removesuffix(b"\r").decode(errors="replace")[:_LINE_CHARS])
        room -= len(text)
        if room < 0:
            break
        kept.append(text)
    return kept
