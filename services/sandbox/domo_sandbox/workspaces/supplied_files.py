"""Puts the vault's files, such as `.env`, into a checkout.

They are written from inside the cage, so no link that the worker has planted can lead a write out of its workspace.
"""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from domo_contracts.errors import RepositoryUnusable
from domo_runtime.git import Git
from domo_sandbox.workspaces.workspace import Workspace

# Whatever stands in the way goes, since a link could lead the content into a tracked file.
_WRITE = """
name=$1; shift
for folder; do
    if [ -L "./$folder" ] || [ ! -d "./$folder" ]; then rm -f "./$folder"; mkdir "./$folder"; fi
    chmod u+rwx "./$folder"
    cd "./$folder"
done
rm -rf "./$name"
(umask 077; cat >"./$name")
exclude=$(git rev-parse --git-path info/exclude)
pattern="/$(git rev-parse --show-prefix)$name"
mkdir -p "${exclude%/*}"
[ -f "$exclude" ] && [ ! -L "$exclude" ] || rm -rf "$exclude"
grep -qsxF -e "$pattern" "$exclude" || printf '\\n%s\\n' "$pattern" >>"$exclude"
"""
_WITHDRAW = """
for path; do
    git --literal-pathspecs ls-files --error-unmatch -- "$path" >/dev/null 2>&1 || rm -f "./$path"
done
"""


async def require_untracked(cache: Git, base_commit: str, paths: Iterable[str]) -> None:
    """Writing over what the base tracks would put the secret into the next commit."""
    for path in paths:
        for place in (path, *map(str, PurePosixPath(path).parents[:-1])):
            entry = await cache("--literal-pathspecs", "ls-tree", base_commit, "--", place)
            if entry and (place == path or entry.split()[1] == "blob"):
                raise RepositoryUnusable(
                    f"The file {path} cannot be supplied, because the repository tracks {place}. "
                    "Remove that from the repository, or supply the file at another path."
                )


async def supply(workspace: Workspace, files: Mapping[str, str]) -> None:
    """Anew for each run. Those that the project no longer names are taken away, as nothing guards them any more."""
    record = workspace.root / "supplied"
    before = record.read_text().split("\n") if record.exists() else []
    if former := [path for path in before if path and path not in files]:
        await workspace.script(_WITHDRAW, *former)
    if files or before:
        record.write_text("\n".join(files))
    for path, text in files.items():
        *folders, name = path.split("/")
        await workspace.script(_WRITE, name, *folders, stdin=f"{text}\n".encode())  # The vault trims the last one.
