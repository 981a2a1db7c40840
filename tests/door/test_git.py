"""Real git, through the door, to the real train."""

import asyncio
import random

from domo_contracts import limits
from domo_contracts.calls import SANDBOX
from domo_contracts.orders import END_RUN, HANDED_OVER, Ending, HandedOver, WorkspaceState
from domo_contracts.repositories import REFRESH_BASE, queue_ref
from domo_contracts.runs import EndCause
from domo_contracts.values import Nothing, WithToken
from tests.support.claimant import Claimant
from tests.support.edge import api_client, live_run, ok, problem, root, status_before_body
from tests.support.repositories import commit, git
from tests.support.servers import bus_as

REFS = "/git/shop.git/info/refs?service=git-upload-pack"


async def test_a_clone_and_a_push_larger_than_a_json_body_pass_and_show_in_the_diff(world, tmp_path):
    def url(ticket):
        return world.door_url.replace("://", f"://sandbox:{ticket}@") + "/git/shop.git"

    order, clone = await live_run(world), tmp_path / "clone"
    queue = order.checkout.queue
    async with bus_as(world.wiring, SANDBOX) as sandbox, api_client(world.wiring.options.door_port) as door:
        challenge = await door.get(root(door, REFS))
        assert (challenge.status_code, challenge.headers["WWW-Authenticate"][:5]) == (401, "Basic")

        await sandbox.call(REFRESH_BASE, WithToken[Nothing](token=order.ticket, body=Nothing()))
        await asyncio.to_thread(git, tmp_path, "clone", "--branch=main", url(order.ticket), str(clone))
        (clone / "noise").write_bytes(random.Random(0).randbytes(limits.BODY_BYTES + 2**20))
        head = await asyncio.to_thread(commit, clone, {"new.txt": "New.\n"})
        ok(await door.post("/deliver", json={"brief": "Done"}, headers={"Authorization": f"Bearer {order.task.token}"}))
        await sandbox.call(END_RUN, Ending(lease=order.lease, cause=EndCause.FINISHED))
        hand_over = (await Claimant(sandbox).claim()).hand_over
        await asyncio.to_thread(git, clone, "push", url(hand_over.ticket), f"HEAD:{queue_ref(queue)}")
        workspace = WorkspaceState(head=head, uncommitted=[])
        await sandbox.call(HANDED_OVER, HandedOver(lease=hand_over.lease, workspace=workspace))

    diff = await world.operator.get(f"/queues/{queue}/diff")
    assert (diff["commit"], [file["path"] for file in diff["items"]]) == (head, ["new.txt", "noise"])
    (only,) = (await world.operator.get(f"/queues/{queue}/diff", path="new.txt"))["items"]
    assert "+New." in only["patch"]


async def test_only_the_smart_protocol_is_passed_on_and_an_absent_train_is_a_503(door):
    assert "train" in problem(await door.get(root(door, REFS)), 503, "unavailable")
    problem(await door.get(root(door, "/git/shop.git/info/refs?%00=%ED%A0%80")), 503, "unavailable")

    for path in ("HEAD", "objects/info/packs", "info/refs/x", "%2E%2E/other.git/info/refs"):
        problem(await door.get(root(door, f"/git/shop.git/{path}")), 404, "not_found")
    for project in ("%00", "a%3Fb", "%2E%2E"):
        problem(await door.get(root(door, f"/git/{project}.git/info/refs")), 422, "invalid_input")
    too_large = f"Content-Length: {limits.PACK_BYTES + 1}"
    assert await status_before_body(door, "POST /git/shop.git/git-receive-pack", too_large) == 413
