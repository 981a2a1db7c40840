"""`domo projects`."""

import hashlib
import re
import unicodedata
from pathlib import Path
from typing import Annotated

from pydantic import TypeAdapter, ValidationError
from rich.text import TextType
from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.failure import Failure
from domo_cli.inputs import NameArgument, expanded, given, listed, read_text
from domo_cli.terminal import fields, table
from domo_contracts.errors import InvalidInput
from domo_contracts.projects import FilePath, LandingMode, MergeMethod, Project
from domo_contracts.vault import Secret

app = group("Repositories, and how work lands on them.")

Base = Annotated[str | None, Option(metavar="BRANCH", help="Where work lands. Default: the remote's default branch.")]
Credential = Annotated[str | None, Option(metavar="SECRET", help="The secret with an HTTPS token or an SSH key.")]
Setup = Annotated[str | None, Option(metavar="COMMAND", help="Runs once in each new workspace.")]
Check = Annotated[str | None, Option(metavar="COMMAND", help="Must pass on the very tree that lands.")]
Seconds = Annotated[int | None, Option(metavar="N", help="The time limit of setup, and of check. Default: 3600.")]
MinDocs = Annotated[
    str | None, Option(metavar="A,B", help="Documents that a queue must leave written. Default: plan,roadmap,progress.")
]
Landing = Annotated[LandingMode | None, Option(case_sensitive=False, help="Default: confirm.")]
Merge = Annotated[MergeMethod | None, Option(case_sensitive=False, help="Default: rebase.")]
Author = Annotated[str | None, Option(metavar="'NAME <ADDRESS>'", help="The author of the commits that land.")]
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


def _described(project: Project) -> TextType:
    return fields(
        [
            ("project", project.name),
            ("repository", project.repo),
            ("base", project.base),
            ("credential", project.credential),
            ("setup", project.setup),
            ("check", project.check or "none, so every landing needs confirming"),
            ("time limit", f"{project.command_seconds} s"),
            ("documents", ", ".join(project.min_docs) or None),
            ("landing", f"{project.landing}, by {project.merge}"),
            ("author", project.author),
            ("files", "\n".join(f"{path}={secret}" for path, secret in project.files.items()) or None),
        ]
    )


@command(app, "add")
def add(
    gateway: Gateway,
    output: Output,
    repo: Annotated[str, Argument(metavar="REPO", help="A git URL, or a path on the stack's machine.")] = ".",
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the repository's.")] = None,
    base: Base = None,
    credential: Credential = None,
    setup: Setup = None,
    check: Check = None,
    command_seconds: Seconds = None,
    min_docs: MinDocs = None,
    landing: Landing = None,
    merge: Merge = None,
    author: Author = None,
    file: Files = None,
) -> None:
    """Add a repository."""
    repo = located(repo)
    name = name or default_name(repo)
    body = given(name=name, repo=repo, base=base, credential=credential, author=author)
    body |= given(setup=setup, check=check, command_seconds=command_seconds)
    body |= given(min_docs=listed(min_docs), landing=landing, merge=merge)
    if file:
        # Storing a file would replace that of the project which has the name.
        if any(other.name == name.strip() for other in gateway.items("/projects", Project)):
            raise Failure(f"There is a project '{name}' already. Choose another name.")
        body["files"] = _supplied(gateway, name.strip(), {}, file)
    project = gateway.send("POST", "/projects", Project, body)
    output.show(project, _described(project), f"\nGive it work: domo queues add {project.name} 'What to do' --cap 5")


@command(app, "list")
def list_projects(gateway: Gateway, output: Output) -> None:
    """List the projects."""
    projects = list(gateway.items("/projects", Project))
    rows = [(project.name, project.base, project.landing, project.repo) for project in projects]
    empty = "No projects. Add one: domo projects add REPO"
    output.show(projects, table(("name", "base", "landing", "repository"), rows, empty=empty))


@command(app, "show")
def show(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Show a project's settings."""
    project = gateway.get(f"/projects/{name}", Project)
    output.show(project, _described(project))


@command(app, "set")
def change(
    gateway: Gateway,
    output: Output,
    name: NameArgument,
    repo: Annotated[str | None, Option("--repo", metavar="REPO", help="A git URL, or a path.")] = None,
    base: Base = None,
    credential: Credential = None,
    setup: Setup = None,
    check: Check = None,
    command_seconds: Seconds = None,
    min_docs: MinDocs = None,
    landing: Landing = None,
    merge: Merge = None,
    author: Author = None,
    file: Files = None,
) -> None:
    """Change the settings given; '' clears one."""
    body = given(repo=repo and located(repo), base=base, credential=credential, author=author)
    body |= given(setup=setup, check=check, command_seconds=command_seconds)
    body |= given(min_docs=listed(min_docs), landing=landing, merge=merge)
    if file:
        body["files"] = _supplied(gateway, name, gateway.get(f"/projects/{name}", Project).files, file)
    project = gateway.send("PATCH", f"/projects/{name}", Project, body)
    output.show(project, _described(project))


@command(app, "remove")
def remove(gateway: Gateway, output: Output, name: NameArgument) -> None:
    """Remove a project. Its repository is not touched."""
    gateway.delete(f"/projects/{name}")
    output.show({"removed": name}, f"Removed project {name}.")
