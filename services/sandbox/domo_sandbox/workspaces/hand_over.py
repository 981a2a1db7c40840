"""Takes a workspace's commits to the train. It changes nothing that matters, so after a crash it is just done again.

The worker's repository is read only by a caged `upload-pack`. So a command planted in it runs in the cage if at all,
and alternates or links that point at another workspace lead nowhere. The ticket is used only after that.
"""

import asyncio
import os
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

import structlog

from domo_contracts import limits
from domo_contracts.orders import HandedOver, HandOver, WorkspaceState
from domo_contracts.repositories import queue_ref
from domo_contracts.values import clipped, storable
from domo_runtime.disks import full_disk_as_outage
from domo_runtime.git import Git, GitFailed, GitKilled
from domo_runtime.loops import background, patiently
from domo_sandbox.grounds import Grounds
from domo_sandbox.workspaces import large_files
from domo_sandbox.workspaces.repositories import FETCH, TRANSFER_SECONDS, borrowing
from domo_sandbox.workspaces.workspace import Workspace

log = structlog.get_logger(__name__)

_TAKE_SECONDS = 600
_WEIGH_SECONDS = 0.25
_LISTED_FILES = 100
_TAKEN = "refs/heads/taken"

_STATUS = """
unfinished=
for sign in BISECT_LOG:bisect REVERT_HEAD:revert CHERRY_PICK_HEAD:cherry-pick MERGE_HEAD:merge \\
    rebase-merge:rebase rebase-apply:rebase rebase-apply/applying:am; do
    [ ! -e ".git/${sign%:*}" ] || unfinished=${sign#*:}
done
printf '%s\\0' "$unfinished"
git --git-dir=.git -c core.fsmonitor=false --no-optional-locks \\
    status --porcelain -z --no-renames --untracked-files=no --ignore-submodules=untracked
"""
_VERDICT = re.compile(r"\[remote rejected\]|HTTP 413|error: 413")
_NOT_THE_WORKERS_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|failed to (update|lock)|unable to (create|migrate)"
)


class Refused(Exception):
    """Its text tells the agent what to mend."""


async def hand_over(order: HandOver, grounds: Grounds) -> HandedOver:
    """Outlasts any outage of the door or the train, and a full disk."""

    async def once() -> HandedOver:
        with full_disk_as_outage():
            return await _hand_over(order, grounds)

    return await patiently(once, waiting=partial(log.warning, "a hand-over waits", run=order.lease.run))


async def _hand_over(order: HandOver, grounds: Grounds) -> HandedOver:
    workspace = grounds.workspace(order.checkout)
    if not workspace.exists():
        return HandedOver(lease=order.lease)
    try:
        async with borrowing(grounds.scratch(order.lease), workspace.cache) as git:
            state = await take(workspace, git, limits.PACK_BYTES)
            await _push(order, workspace, git, grounds)
    except (Refused, large_files.NotTaken) as refusal:
        return HandedOver(lease=order.lease, refused=clipped(str(refusal), 4000))
    workspace.record_saved(state.head)
    return HandedOver(lease=order.lease, workspace=state)


async def take(workspace: Workspace, git: Git, most: int) -> WorkspaceState:
    """Copies the workspace's HEAD into `git`, if that takes no more than `most` bytes. Else raises `Refused`."""
    try:
        # Both only read. Neither may outlast this call, so a failure waits for the other.
        status, fetched = await asyncio.gather(
            workspace.script(_STATUS), _fetch(workspace, git, most), return_exceptions=True
        )
        if isinstance(status, BaseException):
            raise status
        if isinstance(fetched, BaseException):
            raise fetched
        # The last field is empty, or cut short.
        unfinished, *changes = status.split(b"\0")[:-1]
        head = await git("rev-parse", "--verify", f"{_TAKEN}^{{commit}}")
    except GitFailed as failure:
        if isinstance(failure, GitKilled) or _NOT_THE_WORKERS_FAULT.search(str(failure)):
            raise
        raise Refused(f"Git cannot read them from the workspace. It said:\n{failure}") from None
    files = [storable(change[3:].decode(errors="replace")) for change in changes[:_LISTED_FILES]]
    return WorkspaceState(head=head, uncommitted=files, unfinished=unfinished.decode(errors="replace") or None)


async def _fetch(workspace: Workspace, git: Git, most: int) -> None:
    upload = shlex.join(workspace.cages.command(workspace.read_only_policy(), ("git", "upload-pack", "--strict")))
    # Kept as one pack, it can be weighed while it arrives.
    git = git.using(config={"fetch.fsckObjects": "true", "fetch.unpackLimit": "1"})
    source = str(workspace.checkout / ".git")

    async def fetch() -> GitFailed | None:
        try:
            await git(*FETCH, f"--upload-pack={upload}", source, f"+HEAD:{_TAKEN}", timeout=_TAKE_SECONDS)
        except GitFailed as failure:
            return failure
        return None

    async with background() as tasks:
        fetching = tasks.start(fetch())
        while not fetching.done():
            await asyncio.wait([fetching], timeout=_WEIGH_SECONDS)
            if _weight(git.folder / "objects/pack") > most:
                raise Refused(
                    f"The new commits are larger than {most / 2**20:g} MiB. Take the large files out of them: "
                    "rewrite the commits that added them, since a commit that deletes them is not enough."
                )
    if failure := fetching.result():
        raise failure


def _weight(folder: Path) -> int:
    total = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                total += entry.stat().st_size
    return total


async def _push(order: HandOver, workspace: Workspace, git: Git, grounds: Grounds) -> None:
    door, refspec = grounds.door(order), f"+{_TAKEN}:{queue_ref(order.checkout.queue, order.checkout.workspace)}"

    async def once() -> None:
        try:
            # Git leaves out only what it knows the train to have. Without the train's base, that may be nothing.
            base = await grounds.caches.update(order.checkout, door)
            await large_files.upload(door, workspace, git, _TAKEN, base.commit)
            await door.opened(git)("push", "--quiet", door.url, refspec, timeout=TRANSFER_SECONDS)
        except GitFailed as failure:
            if _VERDICT.search(str(failure)) and not _NOT_THE_WORKERS_FAULT.search(str(failure)):
                raise Refused(f"The train refuses them. Git said:\n{failure}") from None
            raise

    waiting = partial(log.warning, "a hand-over waits for the train", run=order.lease.run)
    await patiently(once, despite=GitFailed, waiting=waiting)
