"""The calls that the train answers."""

import posixpath
import unicodedata

from domo_contracts.errors import NotFound
from domo_contracts.forges import ForgeReport
from domo_contracts.projects import Project
from domo_contracts.repositories import (
    FETCH_SUBMODULES,
    GET_GRANT,
    INSPECT_COMMIT,
    INSPECT_FORGE,
    MAKE_SAMPLE,
    PROBE_REMOTE,
    READ_DIFF,
    REFRESH_BASE,
    CommitFacts,
    CommitQuery,
    Diff,
    DiffRequest,
    ForgeQuery,
    GrantQuery,
    OfCommit,
    Probed,
    Remote,
    SampleRemote,
    Submodules,
    base_ref,
    queue_ref,
)
from domo_contracts.turns import KEEP_WORK, READ_SPANS, Excerpts, SpansQuery, Work, WorkQuery
from domo_contracts.values import Nothing, WithToken
from domo_runtime import sample
from domo_runtime.routes import Context, Routes
from domo_train.forges.inspection import inspect
from domo_train.landings import records
from domo_train.repositories import works
from domo_train.repositories.diffs import read_diff
from domo_train.repositories.history import own_work
from domo_train.repositories.store import shown, start_ref
from domo_train.service import Train
from domo_train.submodules.fetching import Fetcher

routes = Routes[Train]()


@routes.handle(PROBE_REMOTE)
async def probe_remote(context: Context[Train], remote: Remote) -> Probed:
    async with context.service.remotes.connect(remote, None) as connection:
        return Probed(base=await connection.probe(remote.base))


@routes.handle(INSPECT_FORGE)
async def inspect_forge(context: Context[Train], query: ForgeQuery) -> ForgeReport:
    return await inspect(context.service.remotes, query)


@routes.handle(MAKE_SAMPLE)
async def make_sample(context: Context[Train], _: Nothing) -> SampleRemote:
    return SampleRemote(repo=str(await sample.remote_in(context.service.folder / "sample")))


async def _project_of(train: Train, ticket: str) -> Project:
    return (await train.bus.call(GET_GRANT, WithToken[GrantQuery](token=ticket, body=GrantQuery()))).project


@routes.handle(REFRESH_BASE)
async def refresh_base(context: Context[Train], ticket: WithToken[Nothing]) -> Nothing:
    train = context.service
    project = await _project_of(train, ticket.token)
    repository = await train.repositories.of(project.id)
    async with train.remotes.connect(project, repository) as connection:
        await connection.fetch(repository, project.base)
    return Nothing()


@routes.handle(FETCH_SUBMODULES)
async def fetch_submodules(context: Context[Train], request: WithToken[OfCommit]) -> Submodules:
    train = context.service
    project = await _project_of(train, request.token)
    repository = await train.repositories.of(project.id)
    commit, tip = await repository.commit(request.body.commit), await repository.commit(base_ref(project.base))
    if commit is None or tip is None:
        raise NotFound(f"The train does not hold both {project.base} and commit {request.body.commit}.")
    return await Fetcher(train, project, repository, tip).fetch(commit)


@routes.handle(INSPECT_COMMIT)
async def inspect_commit(context: Context[Train], query: CommitQuery) -> CommitFacts:
    repository = await context.service.repositories.of(query.project_id)
    own, begun = queue_ref(query.queue, query.workspace), start_ref(query.queue)
    refs = await repository.refs(own, begun)
    head = refs.get(own)
    start = None if head else refs.get(begun)
    commit = await repository.commit(query.commit) if query.commit and query.commit != head else head
    present = set()
    if commit and query.paths:
        present = {".", *(_plain(shown(path)) for path in await repository.paths(commit))}
    missing = [path for path in query.paths if _plain(path) not in present]
    return CommitFacts(held=commit is not None and head == commit, missing=missing, head=head, start=start)


def _plain(path: str) -> str:
    """The same for `./docs/` as for `docs`, and however an accent is composed."""
    return unicodedata.normalize("NFC", posixpath.normpath(path))


@routes.handle(KEEP_WORK)
async def keep_work(context: Context[Train], query: WorkQuery) -> Work:
    repository = await context.service.repositories.of(query.project.id)
    return await works.keep(repository, query.project.base, query.queue, query.commit)


@routes.handle(READ_SPANS)
async def read_spans(context: Context[Train], query: SpansQuery) -> Excerpts:
    repository = await context.service.repositories.of(query.project_id)
    return Excerpts(items=await works.excerpts(repository, query.commit, query.spans))


@routes.handle(READ_DIFF)
async def diff(context: Context[Train], request: DiffRequest) -> Diff:
    train, base = context.service, request.project.base
    repository = await train.repositories.of(request.project.id)
    async with train.database.begin() as tx:  # Not the handler's, which would stay open while git runs.
        landing = await records.latest(tx, request.queue, request.head)
    if landing and landing.base_commit and landing.candidate:
        return await read_diff(repository, landing.base_commit, landing.candidate, request.query)

    head, tip = await repository.commit(request.head), await repository.commit(base_ref(base))
    if head is None or tip is None:
        raise NotFound(f"The train does not hold both {base} and the work of queue {request.queue}.")
    forks = (await own_work(repository, base, head)).forks
    return await read_diff(repository, forks[0] if forks else tip, head, request.query)
