"""Projects. A repository is tried at the train before it is stored."""

from datetime import UTC, datetime

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from domo_contracts import projects as api
from domo_contracts.errors import InUse, InvalidInput, NameTaken, NotFound
from domo_contracts.forges import usual_forge
from domo_contracts.repositories import PROBE_REMOTE, Remote
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_contracts.vault import RESERVE_SECRETS, Reservation, SecretUse
from domo_engine.models import PRESENT_JOB, JobRow, Phase, ProjectRow, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_PRESENT = select(ProjectRow).where(ProjectRow.removed_at.is_(None))


def project_view(project: ProjectRow) -> api.Project:
    return api.Project.model_validate(project, from_attributes=True)


async def named_project(tx: Tx, name: str, *, lock: bool = False) -> ProjectRow:
    query = _PRESENT.where(ProjectRow.name == name)
    project = await tx.scalar(query.with_for_update(key_share=True) if lock else query)
    if project is None:
        raise NotFound(f"There is no project '{name}'.")
    return project


async def _probed_base(ctx: Ctx, remote: Remote) -> str:
    if remote.credential:
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=[remote.credential], use=SecretUse.REPOSITORY))
    return (await ctx.service.bus.call(PROBE_REMOTE, remote)).base


async def _reserve_files(ctx: Ctx, files: dict[str, str]) -> None:
    if files:
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=list(files.values()), use=SecretUse.FILE))


async def _refuse_if_worked_on(tx: Tx, project: ProjectRow, phases: tuple[Phase, ...], what: str) -> None:
    query = select(QueueRow.id).where(QueueRow.project_id == project.id, QueueRow.phase.in_(phases))
    if queue := await tx.scalar(query.limit(1)):
        raise InUse(f"Queue {queue} of '{project.name}' is not closed. Finish or cancel it before you {what}.")


@routes.handle(api.ADD_PROJECT)
async def add(ctx: Ctx, new: api.NewProject) -> api.Project:
    base = await _probed_base(ctx, Remote(repo=new.repo, base=new.base, credential=new.credential))
    await _reserve_files(ctx, new.files)
    project = ProjectRow(**new.model_dump() | {"base": base, "forge": new.forge or usual_forge(new.repo)})
    ctx.tx.add(project)
    try:
        await ctx.tx.flush()
    except IntegrityError:
        raise NameTaken(f"There is a project '{new.name}' already. Choose another name.") from None
    ctx.tx.emit(api.ProjectAdded(project=project.name))
    return project_view(project)


@routes.handle(api.CHANGE_PROJECT)
async def change(ctx: Ctx, request: ByName[api.ProjectChange]) -> api.Project:
    changes = request.body.model_dump(exclude_unset=True)
    if "repo" in changes and changes["repo"] is None:
        raise InvalidInput("repo: A project needs a repository.")
    await _reserve_files(ctx, request.body.files)
    if changes.keys() & Remote.model_fields:
        before = Remote.model_validate(await named_project(ctx.tx, request.name), from_attributes=True)
        await ctx.tx.rollback()  # Hold no transaction while the remote is asked.
        changes["base"] = await _probed_base(ctx, Remote.model_validate(before.model_dump() | changes))
    project = await named_project(ctx.tx, request.name, lock=True)
    if "forge" in changes:
        changes["forge"] = changes["forge"] or usual_forge(changes.get("repo", project.repo))
    changes = {field: value for field, value in changes.items() if getattr(project, field) != value}
    if "base" in changes:
        await _refuse_if_worked_on(ctx.tx, project, (Phase.OPEN, Phase.LANDING), "change the base")
    jobs = select(JobRow).where(*PRESENT_JOB, JobRow.project_id == project.id)
    if job := await ctx.tx.scalar(jobs.where(JobRow.document.in_(changes.get("min_docs", ()))).limit(1)):
        raise InUse(f"The cron job '{job.name}' replaces the document '{job.document}'. Give it another first.")
    for field, value in changes.items():
        setattr(project, field, value)
    if changes:
        ctx.tx.emit(api.ProjectChanged(project=project.name, fields=sorted(changes)))
    return project_view(project)


@routes.handle(api.REMOVE_PROJECT)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    project = await named_project(ctx.tx, request.name, lock=True)
    await _refuse_if_worked_on(ctx.tx, project, (Phase.PROPOSED, Phase.OPEN, Phase.LANDING), "remove the project")
    project.removed_at = datetime.now(UTC)
    ctx.tx.emit(api.ProjectRemoved(project=project.name))
    return Nothing()


@routes.handle(api.GET_PROJECT)
async def get(ctx: Ctx, request: ByName[Nothing]) -> api.Project:
    return project_view(await named_project(ctx.tx, request.name))


@routes.handle(api.LIST_PROJECTS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Project]:
    return await page(ctx.tx, _PRESENT, ProjectRow.name, paging, project_view)
