"""`domo docs`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from domo_cli.client import Gateway
from domo_cli.command import Output, command, group
from domo_cli.inputs import STDIN, NameArgument, ProjectArgument, given, name, read_text
from domo_cli.terminal import inert, table, when
from domo_contracts.documents import Document, DocumentHit, DocumentVersion

app = group("A project's versioned documents.")


def _list(gateway: Gateway, output: Output, path: str) -> None:
    found = list(gateway.items(path, DocumentVersion))
    rows = [(each.name, each.version, each.author, each.queue, when(each.at)) for each in found]
    output.show(found, table(("name", "version", "author", "queue", "written"), rows, empty="No documents."))


@command(app, "list")
def list_documents(gateway: Gateway, output: Output, project: ProjectArgument) -> None:
    """List a project's documents."""
    _list(gateway, output, f"/projects/{project}/documents")


@command(app, "history")
def history(gateway: Gateway, output: Output, project: ProjectArgument, name: NameArgument) -> None:
    """List a document's versions, newest first."""
    _list(gateway, output, f"/projects/{project}/documents/{name}/versions")


@command(app, "search")
def search(
    gateway: Gateway,
    output: Output,
    words: Annotated[list[str], Argument(metavar="WORDS")],
    project: Annotated[str | None, Option(parser=name, metavar="NAME", help="Default: all.")] = None,
) -> None:
    """Find documents by their name and their current text."""
    hits = list(gateway.items("/search/documents", DocumentHit, q=" ".join(words), project=project))
    rows = [(hit.project, hit.name, hit.excerpt) for hit in hits]
    output.show(hits, table(("project", "name", "text"), rows, empty="No document has those words."))


@command(app, "show")
def show(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    name: NameArgument,
    version: Annotated[int | None, Option(metavar="N", help="Default: the current one.")] = None,
) -> None:
    """Print a document."""
    document = gateway.get(f"/projects/{project}/documents/{name}", Document, version=version)
    if output.as_json:
        output.show(document)
    else:
        # Not through Rich, which would expand the tabs of a text that may be edited and put back.
        sys.stdout.write(inert(document.text.removesuffix("\n")) + "\n")


@command(app, "put")
def put(
    gateway: Gateway,
    output: Output,
    project: ProjectArgument,
    name: NameArgument,
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="- is standard input.")] = STDIN,
    version: Annotated[int | None, Option(metavar="N", help="Refuse unless this is still the current one.")] = None,
) -> None:
    """Write a new version of a document."""
    body = {"text": read_text(file), **given(version=version)}
    document = gateway.send("PUT", f"/projects/{project}/documents/{name}", Document, body)
    output.show(document, f"Wrote version {document.version} of {name}.")
