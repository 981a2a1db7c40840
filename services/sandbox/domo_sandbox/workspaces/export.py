"""Gives a blind auditor the files of one commit, and nothing else.

They are checked out in a workspace of their own, and only then moved. So git never meets the auditor's home, from which
an earlier run could steer it; and, unlike with `git archive`, no attribute can leave a file out or write a commit's
message into one.
"""

import asyncio
import os
from dataclasses import replace

from domo_contracts.orders import CheckoutMode, Reading
from domo_contracts.values import storable
from domo_sandbox.workspaces import instruction_files
from domo_sandbox.workspaces.preparation import Preparation

_CHANGED = 'git diff-tree -r -z --name-only --no-renames --ignore-submodules=none "$1" HEAD --'
_FORGET_HISTORY = "find . -name .git -prune -exec rm -rf -- {} +"


async def export(preparation: Preparation) -> Reading:
    """Safe to repeat after any interruption."""
    order = preparation.order
    assert order.checkout.fork is not None
    passing = order.model_copy(update={"checkout": order.checkout.model_copy(update={"mode": CheckoutMode.THROWAWAY})})
    source = preparation.grounds.workspace_for(passing)
    try:
        await replace(preparation, order=passing, workspace=source).carry_out()
        tree, changed = await source.tree(), bytearray()
        await source.script(_CHANGED, order.checkout.fork, output=changed.extend)
        await source.script(_FORGET_HISTORY)
        paths = [os.fsdecode(path) for path in bytes(changed).split(b"\0")[:-1]]
        withheld = await asyncio.to_thread(instruction_files.touched, source.checkout, paths)
        for path in withheld:
            (source.checkout / path).unlink()
        await preparation.workspace.adopt(source.checkout)
    finally:
        await source.remove()
    return Reading(tree=tree, withheld=[storable(str(path)) for path in withheld])
