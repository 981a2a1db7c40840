"""A queue's diff."""

from collections.abc import Iterator

from rich.text import Text, TextType

from domo_cli.terminal import plain, table
from domo_contracts.repositories import Diff, FileDiff
from domo_contracts.wording import counted

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def _path(file: FileDiff) -> str:
    path = f"{file.old_path} → {file.path}" if file.old_path else file.path
    return path.replace("\n", "\\n")


def patches(diff: Diff) -> Iterator[TextType]:
    for file in diff.items:
        yield plain(f"{_path(file)} ({file.change}{', binary' if file.binary else ''})", "bold")
        lines = file.patch.removesuffix("\n").split("\n")
        yield Text("\n").join(plain(line, _COLOURS.get(line[:1], "")) for line in lines)
        if file.truncated:
            yield plain("The rest of this file's patch is too large to show.", "yellow")
        yield ""


def summary(diff: Diff) -> Iterator[TextType]:
    rows = [(_path(file), file.change, f"+{file.additions} -{file.deletions}") for file in diff.items]
    yield table(("file", "change", "lines"), rows, empty="No changes.")
    totals = f"{counted(diff.files, 'file')}, +{diff.additions} -{diff.deletions}"
    yield f"Commit {diff.commit[:12]} on {diff.base_commit[:12]}: {totals}"
