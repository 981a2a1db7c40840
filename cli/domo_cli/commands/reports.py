"""`domo agora`: exporting a report, and verifying one offline."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from domo_cli.command import JsonOption, Output, UrlOption, group
from domo_cli.failure import Failure
from domo_cli.inputs import STDIN, QueueArgument, expanded, read_bytes, source_of
from domo_cli.logins import connect
from domo_cli.terminal import fields, plain, say
from domo_cli.views import pipelines
from domo_contracts import limits
from domo_contracts.discrepancies import verdict_of
from domo_contracts.reports import Unverified, verified
from domo_contracts.values import gist
from domo_contracts.wording import counted

app = group()


@app.command()
def report(
    queue: QueueArgument,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", readable=False, help="Default: standard output.")
    ] = None,
    html: Annotated[bool, Option("--html", help="One page for reading. Default for a FILE in .html.")] = False,
    url: UrlOption = None,
) -> None:
    """Export a pipeline's record, as JSON with a checksum or as HTML."""
    html = html or (file is not None and file.suffix.lower() in (".html", ".htm"))
    with connect(url) as gateway:
        content = gateway.download(f"/pipelines/{queue}/report{'.html' * html}")
    if file is None or file == STDIN:
        typer.echo(content, nl=False)
        return
    try:
        expanded(file).write_bytes(content)
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from None
    say(f"Saved as {file}.")


@app.command()
def verify(
    file: Annotated[Path, Argument(metavar="REPORT", readable=False, help="A JSON report. - is standard input.")],
    as_json: JsonOption = False,
) -> None:
    """Check a report's checksum, and compute its labels and verdict again.

    It needs no stack and no log-in. It exits 0 for a true report, whatever its verdict.
    """
    content = read_bytes(file, limits.REPORT_BYTES)
    try:
        found = verified(content)
    except Unverified as fault:
        raise Failure(f"{source_of(file)} is not verified. {fault}") from None
    pipeline = found.report.pipeline
    # A report's own wording of the reasons is not verified, so it is not shown.
    verdict = verdict_of(pipeline)
    findings = sum(len(examination.evidence.findings) for examination in pipeline.examinations)
    facts = {
        "pipeline": gist(f"{pipeline.project} #{pipeline.queue}, {pipeline.title}"),
        "evidence": f"{counted(len(pipeline.examinations), 'examination')}, {counted(findings, 'finding')}",
    }
    Output(as_json).show(
        {"sha256": found.sha256, "queue": pipeline.queue, "tree": pipeline.tree, "verdict": verdict},
        plain("Verified: the checksum matches, and the labels, verdict and decisions fit the evidence.", "green"),
        fields(facts.items()),
        f"SHA-256 {found.sha256}",
        *pipelines.verdict(verdict, pipeline.tree),
    )
