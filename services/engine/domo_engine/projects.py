"""Projects. A repository is tried at the train before it is stored."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.exc import IntegrityError

from domo_contracts import projects as api
from domo_contracts.errors import InUse, InvalidInput, NameTaken, NotFound, RepositoryUnusable, WrongState
from domo_contracts.forges import ForgeKind, ForgeReport, usual_forge
from domo_contracts.repositories import INSPECT_FORGE, PROBE_REMOTE, ForgeQuery, Remote
from domo_contracts.values import ByName, Nothing, Page, Paging
from domo_contracts.vault import RESERVE_SECRETS, Reservation, SecretUse
from domo_engine.models import PRESENT_JOB, UNCLOSED_QUEUE, JobRow, Phase, ProjectRow, QueueRow
from domo_engine.service import Ctx, Engine
from domo_runtime.database import Tx
from domo_runtime.paging import page
from domo_runtime.routes import Routes

routes = Routes[Engine]()

_PRESENT = select(ProjectRow).where(ProjectRow.removed_at.is_(None))
_OF_THE_REMOTE = {"repo", "base", "credential"}
_OF_THE_FORGE = ("forge", "forge_url", "forge_credential", "forge_app", "required_checks", "no_ci", "intake_label")


def project_view(project: ProjectRow) -> api.Project:
    return api.Project.model_validate(project, from_attributes=True)


async def named_project(tx: Tx, name: str, *, lock: bool = False) -> ProjectRow:
    query = _PRESENT.where(ProjectRow.name == name)
    project = await tx.scalar(query.with_for_update(key_share=True) if lock else query)
    if project is None:
        raise NotFound(f"There is no project '{name}'.")
    return project


def _remote(project: api.Project) -> Remote:
    base = project.base or None
    return Remote(repo=project.repo, base=base, credential=project.credential, forge_access=project.forge_access)


async def _forge_report(ctx: Ctx, project: api.Project) -> ForgeReport:
    query = ForgeQuery.model_validate(project.model_dump() | {"remote": _remote(project)})
    return await ctx.service.bus.call(INSPECT_FORGE, query)


async def _tried(ctx: Ctx, wanted: api.Project) -> str:
    """Its base, which is empty in `wanted` for the remote's default. Raises unless work could land there."""
    if wanted.intake_label and not wanted.by_pull_request:
        raise InvalidInput("intake_label: Only a forge has issues. Set `forge`, or remove the label.")
    if secrets := [name for name in (wanted.credential, wanted.forge_credential) if name]:
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=secrets, use=SecretUse.REPOSITORY))
    base = (await ctx.service.bus.call(PROBE_REMOTE, _remote(wanted))).base
    if wanted.by_pull_request:
        report = await _forge_report(ctx, wanted.model_copy(update={"base": base}))
        if report.problems:
            settled = wanted.required_checks or wanted.no_ci or report.required_checks
            suggested = [] if settled else report.suggested_checks
            raise RepositoryUnusable("\n".join(report.problems), suggested_checks=suggested)
    return base


def _forge_after(before: api.Project, changes: dict[str, Any]) -> ForgeKind:
    """A forge that was never chosen follows the repository."""
    chosen = changes.get("forge", None if before.forge is usual_forge(before.repo) else before.forge)
    return chosen or usual_forge(changes.get("repo", before.repo))


async def _reserve_files(ctx: Ctx, files: dict[str, str]) -> None:
    if files:
        await ctx.service.bus.call(RESERVE_SECRETS, Reservation(names=list(files.values()), use=SecretUse.FILE))


async def _refuse_if_worked_on(tx: Tx, project: ProjectRow, which: ColumnElement[bool], what: str) -> None:
    query = select(QueueRow.id).where(QueueRow.project_id == project.id, UNCLOSED_QUEUE, which)
    if queue := await tx.scalar(query.limit(1)):
        raise InUse(f"Queue {queue} of '{project.name}' is not closed. Finish or cancel it before you {what}.")


@routes.handle(api.ADD_PROJECT)
async def add(ctx: Ctx, new: api.NewProject) -> api.Project:
    fields = new.model_dump() | {"base": new.base or "", "forge": new.forge or usual_forge(new.repo)}
    fields["base"] = await _tried(ctx, api.Project(id=0, created_at=datetime.now(UTC), **fields))
    await _reserve_files(ctx, new.files)
    project = ProjectRow(**fields)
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
    before = project_view(await named_project(ctx.tx, request.name))
    if changes.keys() & {"repo", "forge"}:
        changes["forge"] = _forge_after(before, changes)
    wanted = before.model_copy(update=changes | {"base": changes.get("base", before.base) or ""})
    if changes.keys() & _OF_THE_REMOTE or any(getattr(wanted, name) != getattr(before, name) for name in _OF_THE_FORGE):
        await ctx.tx.rollback()  # Hold no transaction while the remote is asked.
        changes["base"] = await _tried(ctx, wanted)
    project = await named_project(ctx.tx, request.name, lock=True)
    changes = {field: value for field, value in changes.items() if getattr(project, field) != value}
    if "base" in changes:
        # A revert has its commit while it is only proposed, and that would bring the old base's history along.
        begun = (QueueRow.phase != Phase.PROPOSED) | QueueRow.head.is_not(None)
        await _refuse_if_worked_on(ctx.tx, project, begun, "change the base")
    jobs = select(JobRow).where(*PRESENT_JOB, JobRow.project_id == project.id)
    if job := await ctx.tx.scalar(jobs.where(JobRow.document.in_(changes.get("min_docs", ()))).limit(1)):
        raise InUse(f"The cron job '{job.name}' replaces the document '{job.document}'. Give it another first.")
    for field, value in changes.items():
        setattr(project, field, value)
    if changes.keys() & {"caches", "repo", "base"}:
        project.cache_generation += 1
    if changes:
        ctx.tx.emit(api.ProjectChanged(project=project.name, fields=sorted(changes)))
    return project_view(project)


@routes.handle(api.REMOVE_PROJECT)
async def remove(ctx: Ctx, request: ByName[Nothing]) -> Nothing:
    project = await named_project(ctx.tx, request.name, lock=True)
    await _refuse_if_worked_on(ctx.tx, project, true(), "remove the project")
    project.removed_at = datetime.now(UTC)
    ctx.tx.emit(api.ProjectRemoved(project=project.name))
    return Nothing()


@routes.handle(api.GET_PROJECT)
async def get(ctx: Ctx, request: ByName[Nothing]) -> api.Project:
    return project_view(await named_project(ctx.tx, request.name))


@routes.handle(api.GET_FORGE_REPORT)
async def forge_report(ctx: Ctx, request: ByName[Nothing]) -> ForgeReport:
    project = project_view(await named_project(ctx.tx, request.name))
    await ctx.tx.rollback()  # Hold no transaction while the forge is asked.
    if not project.by_pull_request:
        raise WrongState(f"'{project.name}' has no forge: its work lands by a plain push.")
    return await _forge_report(ctx, project)


@routes.handle(api.LIST_PROJECTS)
async def list_all(ctx: Ctx, paging: Paging) -> Page[api.Project]:
    return await page(ctx.tx, _PRESENT, ProjectRow.name, paging, project_view)
