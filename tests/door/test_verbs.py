import pytest

from domo_contracts.assignments import LIST_VERBS
from domo_contracts.calls import DOOR
from domo_contracts.values import Nothing, WithToken
from tests.support.edge import filled, operations
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.servers import bus_as

BODIES = {
    "deliver": {"brief": "Done."},
    "note": {"text": "Halfway."},
    "write_document": {"text": "A plan."},
    "propose": {"title": "More", "steps": ["Do it."]},
    "book": {"step": 1},
}
COMMON = {"assignment", "note", "documents", "read_document", "write_document", "propose"}


@pytest.mark.slow
async def test_a_caller_has_just_the_verbs_that_are_listed_for_it(world, sandbox):  # noqa: F811
    op, door = world.operator, sandbox.door
    for project in ("shop", "bank"):
        await world.add_project(project)
    await op.post("/agents", name="claude", harness="claude")
    remote = await op.post("/agents", name="far", harness="remote")
    hidden = await op.propose("Count.", project="bank")

    async def verbs_of(token):
        door.http.headers["Authorization"] = f"Bearer {token}"
        async with bus_as(world.wiring, DOOR) as bus:
            listed = set((await bus.call(LIST_VERBS, WithToken[Nothing](token=token, body=Nothing()))).verbs)
        for method, path, operation in await operations(door.http):
            if path.startswith("/api/v1"):
                verb = operation["operationId"]
                reply = await door.http.request(method, filled(path.removeprefix("/api/v1")), json=BODIES.get(verb))
                assert (reply.status_code != 403) == (verb in listed), (verb, reply.text)
        return listed

    assert await verbs_of(remote["token"]) == COMMON | {"deliver", "free", "book", "release"}
    work = await op.start("Work.")
    assert await verbs_of((await sandbox.turn()).task.token) == COMMON | {"deliver"}
    chat = await op.propose("What is going on?", kind="conversation")
    assert await verbs_of((await sandbox.turn()).task.token) == COMMON | {"queues", "queue"}

    (child,) = (await op.queue(chat))["children"]
    proposed = await op.queue(child["id"])
    assert (proposed["kind"], proposed["role"], proposed["agent"]) == ("work", "worker-external", "claude")
    seen = {queue["id"] for queue in await door.items("/project/queues", limit=2)}
    assert seen == {queue["id"] for queue in await op.items("/queues", project="shop")} > {work, chat}
    assert (await door.get(f"/project/queues/{work}"))["steps"][0]["brief"] == "Done."
    assert (await door.refused("GET", f"/project/queues/{hidden}"))["code"] == "not_found"
    assert (await door.refused("POST", "/proposals", project="bank", **BODIES["propose"]))["code"] == "not_found"
