"""A workspace's size on its disk."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# `du` follows no link, counts a hard link once and a hole not at all, and takes any depth.
_DU = ("du", "--one-file-system", "--null", "--block-size=1", "--max-depth=2", "--threshold=64K", ".")


@dataclass(frozen=True)
class Size:
    """In bytes."""

    total: int = 0
    parts: dict[str, int] = field(default_factory=dict)
    """Such as `checkout/node_modules`, and `checkout` for the files that lie directly in that."""


async def measure(root: Path) -> Size:
    du = await asyncio.create_subprocess_exec(
        *_DU,
        cwd=root,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # It complains of every file that goes while it walks.
    )
    try:
        listing, _ = await du.communicate()
    finally:
        if du.returncode is None:
            with suppress(ProcessLookupError):
                du.kill()
            await du.communicate()
    lines = (line.partition("\t") for line in listing.decode(errors="replace").split("\0")[:-1])
    parts = {name.removeprefix("./"): int(size) for size, _, name in lines}
    total = parts.pop(".", 0)
    for name, size in list(parts.items()):
        if (parent := name.rpartition("/")[0]) in parts:
            parts[parent] -= size
    return Size(total, parts)


def used_on_disk(folder: Path) -> int:
    """By everything on that file system. One system call."""
    facts = os.statvfs(folder)
    return (facts.f_blocks - facts.f_bfree) * facts.f_frsize
