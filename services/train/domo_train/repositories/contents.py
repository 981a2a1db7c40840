"""Looks at what a candidate brings to its base: conflict markers, sizes and protected paths."""

import os
from collections.abc import Sequence

from domo_contracts import limits
from domo_train.repositories.store import Repository, shown

_MARKER = "^(<{7}|>{7}) "
"""Not the row of `=` between them, which also underlines a heading."""
_LOOKED_AT = 200
_NAMED = 100


async def _changed(repository: Repository, *arguments: str) -> list[bytes]:
    listing = await repository.git.run("diff-tree", "-r", "-z", "--name-only", *arguments, allow=(0,))
    return listing.stdout.split(b"\0")[:-1]


async def conflict_markers(repository: Repository, base_commit: str, commit: str) -> list[str]:
    """Reasons for the agent. A file that has markers already, such as a test's sample, may keep as many."""
    paths = await _changed(repository, "--find-renames", f"-G{_MARKER}", base_commit, commit)
    if not paths:
        return []
    before, after = [await _markers(repository, each, paths[:_LOOKED_AT]) for each in (base_commit, commit)]
    return [
        f"`{shown(path)}` has conflict markers. Resolve the conflict and take them out. If such a line is meant to be "
        "there, indent it."
        for path, count in after.items()
        if count > before.get(path, 0)
    ]


async def _markers(repository: Repository, commit: str, paths: Sequence[bytes]) -> dict[bytes, int]:
    only = (f":(literal){os.fsdecode(path)}" for path in paths)
    found = await repository.git.run("grep", "-I", "-z", "--count", "-E", _MARKER, commit, "--", *only, allow=(0, 1))
    # Each record is `COMMIT:PATH`, a NUL, the count and a line feed. A path may hold line feeds too.
    counts, rest = {}, found.stdout
    while rest:
        name, _, rest = rest.partition(b"\0")
        count, _, rest = rest.partition(b"\n")
        counts[name.partition(b":")[2]] = int(count)
    return counts


async def excesses(repository: Repository, base_commit: str, commit: str) -> list[str]:
    """Reasons for the agent. Every commit counts, since a file that a later one deletes is pushed all the same."""
    objects = await repository.git.run("rev-list", "--objects", commit, f"^{base_commit}", allow=(0,))
    form = "--batch-check=%(objecttype) %(objectsize) %(rest)"
    listing = await repository.git.run("cat-file", form, stdin=objects.stdout, allow=(0,))
    entries = (line.split(b" ", 2) for line in listing.stdout.split(b"\n")[:-1])
    files = [(int(size), path) for kind, size, path in entries if kind == b"blob"]
    remedy = "Rewrite the history so that no commit holds it, or keep it in Git LFS."
    reasons = [
        f"`{shown(path)}` has {size:,} bytes, and the limit for a file is {limits.LANDED_FILE_BYTES:,}. {remedy}"
        for size, path in files
        if size > limits.LANDED_FILE_BYTES
    ]
    if not reasons and (total := sum(size for size, _ in files)) > limits.LANDED_BYTES:
        return [
            f"The commits hold {total:,} bytes of new files, and the limit is {limits.LANDED_BYTES:,}. "
            f"The largest is `{shown(max(files)[1])}`. {remedy}"
        ]
    return reasons


async def protected(repository: Repository, base_commit: str, commit: str, patterns: Sequence[str]) -> tuple[str, ...]:
    """The changed paths that match. Deleting or moving a file changes it too."""
    if not patterns:
        return ()
    matching = [f":(glob,icase){pattern}{below}" for pattern in patterns for below in ("", "/**")]
    # A link or a submodule in the place of a folder above would redirect all that is in it.
    above = {pattern[:at].lower() for pattern in patterns for at, sign in enumerate(pattern) if sign == "/"}
    changed = await _changed(repository, "--no-renames", base_commit, commit)
    paths = {path for path in changed if shown(path).lower() in above}
    paths.update(await _changed(repository, "--no-renames", base_commit, commit, "--", *matching))
    return tuple(map(shown, sorted(paths)[:_NAMED]))
