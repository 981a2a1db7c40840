"""`domo projects`."""

import hashlib
import re
import shlex
import unicodedata
from pathlib import Path
from typing import Annotated

from pydantic import TypeAdapter, ValidationError
from rich.text import TextType
from typer import Argument, Option

from domo_cli.client import Gateway, Refused
from domo_cli.command import Output, command, group
from domo_cli.commands.hosts import suggestions
from domo_cli.commands.project_settings import with_settings
from domo_cli.failure import Failure
from domo_cli.inputs import NameArgument, expanded, given, read_text
from domo_cli.terminal import fields, plain, table
from domo_contracts.errors import InvalidInput
from domo_contracts.forges import ForgeReport
from domo_contracts.projects import FilePath, Project
from domo_contracts.vault import Secret
from domo_contracts.wording import counted

app = group("Repositories, and how work lands on them.")

Files = Annotated[
    list[str] | None,
    Option(
        "--file",
        metavar="PATH[=SECRET]",
        help="Supply an untracked file, such as .env, from a stored secret. "
        "PATH alone stores the file that is there now; PATH= stops supplying it.",
    ),
]


def located(repo: str) -> str:
    """A URL as it is, and a path as the stack needs it. As for git, a colon before any slash makes a URL."""
    if re.match(r"[^/]+:", repo := repo.strip()):
        return repo
    path = expanded(repo).resolve()
    if repo == "." and not (path / "objects").is_dir():
        path = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), path)
    return str(path)


def default_name(repo: str) -> str:
    last = Path(repo.rstrip("/").removesuffix(".git").replace(":", "/")).name
    letters = unicodedata.normalize("NFKD", last).encode("ascii", "ignore").decode()
    if name := re.sub(r"[^\w.-]+|\.\.+", "-", letters).strip("._-")[:64]:
        return name
    raise Failure("The repository's name makes no name for a project. Give one with --name.")


def _supplied(gateway: Gateway, project: str, before: dict[str, str], options: list[str]) -> dict[str, str]:
    files = dict(before)
    for option in options:
        typed, named, secret = map(str.strip, option.partition("="))
        try:
            path = TypeAdapter[str](FilePath).validate_python(typed)
        except ValidationError as error:
            raise Failure(f"--file {option}: {InvalidInput.describing(error.errors()).detail}") from None
        if not named:
            files[path] = _stored(gateway, project, path)
        elif secret:
            files[path] = secret
        elif files.pop(path, None) is None:
            raise Failure(f"{path} is not supplied to {project}. To supply it: --file {path}=SECRET")
    return files


def _stored(gateway: Gateway, project: str, path: str) -> str:
    """Returns the secret's name, which no other project or path leads to."""
    if not (text := read_text(Path(path))).strip():
        raise Failure(f"{path} is empty.")
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{project}-{path}").strip("-")[:50]
    secret = f"file-{label}-{hashlib.sha256(f'{project}/{path}'.encode()).hexdigest()[:6]}"
    return gateway.send("PUT", f"/secrets/{secret}", Secret, {"value": text}).name


def _saved(gateway: Gateway, method: str, path: str, body: dict[str, object]) -> Project:
    try:
        return gateway.send(method, path, Project, body)
    except Refused as refusal:
        if suggested := refusal.members.get("suggested_checks"):
            options = " ".join(f"--require {shlex.quote(name)}" for name in suggested)
            raise Failure(f"{refusal}\nTo require them all: {options}") from None
        raise


def _described(project: Project) -> TextType:
    forge = [
        ("API", project.forge_url),
        ("API secret", project.forge_credential),
        ("App", project.forge_app),
        ("required", "\n".join(project.required_checks) or ("none: there is no CI" if project.no_ci else None)),
        ("deadline", f"{project.checks_seconds} s"),
        ("issue label", project.intake_label),
    ]
    return fields(
        [
            ("project", project.name),
            ("repository", project.repo),
            ("base", project.base),
            ("credential", project.credential),
            ("setup", project.setup),
            ("check", project.check or (None if project.is_checked else "none, so every landing needs confirming")),
            ("time limit", f"{project.command_seconds} s"),
            ("memory", f"{project.memory_mb:,} MB, in {project.processes:,} processes and threads"),
            ("disk", f"{project.disk_mb:,} MB, and {project.output_mb:,} MB of output"),
            ("read paths", "\n".join(project.read_paths) or None),
            ("caches", ", ".join(project.caches) or None),
            ("flaky checks", "run once more" if project.retry_flaky else None),
            ("documents", ", ".join(project.min_docs) or None),
            ("landing", f"{project.landing}, by {project.merge}"),
            ("forge", project.forge if project.by_pull_request else None),
            *(forge if project.by_pull_request else [("batch", f"up to {counted(project.batch_size, 'queue')}")]),
            ("protected", ", ".join(project.protected_paths) or None),
            ("audit", f"by {' and '.join(project.auditors) or 'Claude Code and Codex'}" if project.audit else None),
            ("hosts", "\n".join(project.hosts) or None),
            ("author", project.author),
            ("files", "\n".join(f"{path}={secret}" for path, secret in project.files.items()) or None),
        ]
    )


def _forge_now(gateway: Gateway, output: Output, project: Project) -> list[TextType]:
    if output.as_json or not project.by_pull_request:
        return []
    try:
        report = gateway.get(f"/projects/{project.name}/forge", ForgeReport)
    except Failure as failure:
        return [plain(f"\nThe forge cannot be asked. {failure}", "red")]
    reviews = report.required_reviews
    facts = [
        ("lands", report.way and report.way.described),
        ("demands", "\n".join(report.required_checks) or None),
        ("approvals", "hidden from the token" if reviews is None else reviews or None),
        ("seen lately", "\n".join(report.suggested_checks) or None),
        *(("problem", problem) for problem in report.problems),
        *(("warning", warning) for warning in report.warnings),
    ]
    return [plain(f"\nAt {report.url}:"), fields(facts)]


@command(app, "add")
@with_settings
def add(
    gateway: Gateway,
    output: Output,
    repo: Annotated[str, Argument(metavar="REPO", help="A git URL, or a path on the stack's machine.")] = ".",
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the repository's.")] = None,
    file: Files = None,
    **settings: object,
) -> None:
    """Add a repository."""
    repo = located(repo)
    name = name or default_name(repo)
    body = given(name=name, repo=repo) | settings
    if file:
        # Storing a file would replace that of the project which has the name.
        if any(other.name == name.strip() for other in gateway.items("/projects", Project)):
            raise Failure(f"There is a project '{name}' already. Choose another name.")
        body["files"] = _supplied(gateway, name.strip(), {}, file)
    project = _saved(gateway, "POST", "/projects", body)
    onward = f"\nGive it work: domo queues add {project.name} 'What to do' --cap 5"
    if project.setup or project.check:
        onward = f"\nSee whether it builds in the cage: domo doctor --project {project.name}{onward}"
    found = [*_forge_now(gateway, output, project), *suggestions(gateway, output, project.name)]
    output.show(project, _described(project), *found, onward)


@command(app, "list")
def list_projects(gateway: Gateway, output: Output) -> None:
    """List the projects."""
    projects = list(gateway.items("/projects", Project))
    rows = [(project.name, project.base, project.landing, project.repo) for project in projects]
    empty = "No projects. Add one: domo projects add REPO"
    output.show(projects, table(("name", "base", "landing", "repository"), rows, empty=empty))


@command(app, "show")
def show(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Show a project's settings, and test its forge."""
    project = gateway.get(f"/projects/{name}", Project)
    output.show(project, _described(project), *_forge_now(gateway, output, project))


@command(app, "set")
@with_settings
def change(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    repo: Annotated[str | None, Option("--repo", metavar="REPO", help="A git URL, or a path.")] = None,
    file: Files = None,
    **settings: object,
) -> None:
    """Change the settings given; '' clears one."""
    body = given(repo=repo and located(repo)) | settings
    if file:
        body["files"] = _supplied(gateway, name, gateway.get(f"/projects/{name}", Project).files, file)
    project = _saved(gateway, "PATCH", f"/projects/{name}", body)
    output.show(project, _described(project), *_forge_now(gateway, output, project))


@command(app, "clear-caches")
def clear_caches(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Have the next workspace start without the project's caches."""
    gateway.delete(f"/projects/{name}/caches")
    output.show({"cleared": name}, f"Cleared the caches of {name}. The next `setup` on its base fills them again.")


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove a project. Its repository is not touched."""
    gateway.delete(f"/projects/{name}")
    output.show({"removed": name}, f"Removed project {name}.")
