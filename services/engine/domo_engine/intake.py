"""Makes proposals of the issues that the train has read. The queue holds its issue's number, so each gets one."""

from sqlalchemy import ARRAY, BigInteger, any_, func, literal, select

from domo_contracts import intake as api
from domo_contracts import limits
from domo_contracts.calls import TRAIN
from domo_contracts.inbox import ItemOpened, ItemSettled
from domo_contracts.queues import NewQueue, QueueOrigin
from domo_contracts.values import Nothing, gist
from domo_engine import prompts
from domo_engine.inbox import open_keyed, settle_keyed
from domo_engine.models import InboxRow, Phase, ProjectRow, QueueRow
from domo_engine.projects import named_project, project_view
from domo_engine.queues.proposing import propose
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.routes import Routes

routes = Routes[Engine]()


def _key(project: str) -> str:
    return f"{api.INTAKE_ITEM}.{project}"


@routes.handle(api.LIST_INTAKES)
async def list_intakes(ctx: Ctx, _: Nothing) -> api.Intakes:
    tx = ctx.tx
    labelled = select(ProjectRow).where(ProjectRow.removed_at.is_(None), ProjectRow.intake_label.is_not(None))
    projects = [project_view(project) for project in await tx.scalars(labelled.order_by(ProjectRow.id))]
    told = await tx.scalars(select(InboxRow.key).filter_by(kind=api.INTAKE_ITEM, settled_at=None))
    for key in set(filter(None, told)) - {_key(project.name) for project in projects}:
        await settle_keyed(tx, TRAIN, ItemSettled(key=key))
    return api.Intakes(items=projects)


async def _without_queue(tx: Tx, project: ProjectRow, numbers: list[int]) -> list[int]:
    among = QueueRow.issue == any_(literal(numbers, ARRAY(BigInteger)))
    taken = set(await tx.scalars(select(QueueRow.issue).where(QueueRow.project_id == project.id, among)))
    return [number for number in dict.fromkeys(numbers) if number not in taken]


@routes.handle(api.SIFT_ISSUES)
async def sift(ctx: Ctx, asked: api.IssueNumbers) -> api.IssueNumbers:
    project = await named_project(ctx.tx, asked.project)
    return api.IssueNumbers(project=project.name, numbers=await _without_queue(ctx.tx, project, asked.numbers))


@routes.handle(api.TAKE_ISSUES)
async def take(ctx: Ctx, reading: api.Reading) -> api.Taken:
    tx = ctx.tx
    project = await named_project(tx, reading.project, lock=True)  # So two readings take turns.
    if project.intake_label != reading.label:
        return api.Taken(queues=[], waiting=0)
    if reading.failure:
        await open_keyed(tx, TRAIN, _failing(project, reading.failure))
    else:
        await settle_keyed(tx, TRAIN, ItemSettled(key=_key(project.name)))

    issues = {issue.number: issue for issue in reading.issues}
    new = await _without_queue(tx, project, list(issues))
    undecided = select(func.count()).where(
        QueueRow.project_id == project.id, QueueRow.origin == QueueOrigin.ISSUE, QueueRow.phase == Phase.PROPOSED
    )
    room = max(0, limits.PROPOSALS_FROM_ISSUES - (await tx.execute(undecided)).scalar_one())
    queues = [await _propose(tx, project, issues[number]) for number in new[:room]]
    return api.Taken(queues=queues, waiting=len(new) - len(queues))


async def _propose(tx: Tx, project: ProjectRow, issue: api.Issue) -> int:
    title = gist(issue.title, limits.TITLE_CHARS) or f"Issue {issue.number}"
    new = NewQueue(project=project.name, title=title, steps=[prompts.issue_step(issue)])
    queue = await propose(tx, new, by=f"issue {issue.number}", origin=QueueOrigin.ISSUE)
    queue.issue, queue.issue_url = issue.number, issue.url or None
    return queue.id


def _failing(project: ProjectRow, failure: str) -> ItemOpened:
    return ItemOpened(
        key=_key(project.name),
        kind=api.INTAKE_ITEM,
        title=f"The issues of '{project.name}' cannot be read",
        detail=failure,
        link=f"/ui/projects/{project.name}/settings",
    )
