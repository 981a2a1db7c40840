"""Schemathesis, seeded, on each port's OpenAPI document.

No sandbox runs, so no command is executed and no model is called. `steering.py` puts the test's own values in every
field that names a place, and the test refuses to begin if there is such a field that it does not know.
"""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.hub.members import room  # noqa: F401
from tests.observatory.playing import found, play, started
from tests.support.operator import PASSPHRASE
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

NAMES_A_PLACE = re.compile(
    r"(^|_)(repo|remote|ur[li]|host|address|endpoint|forge|path|file|folder|dir|command|setup|check)s?$"
)
IN_A_CHECKOUT = {"path", "files", "protected_paths"}
"""A comment's file, and a project's untracked or protected ones. They are only stored: nothing makes a checkout."""
TURNED_AWAY = {"unauthorized", "not_found", "invalid_input"}
LEFT_OUT = "drop_held_messages"
"""It has no input, and would leave nothing to the operations on one held message."""
CHECKS = ("not_a_server_error", "status_code_conformance", "content_type_conformance", "response_schema_conformance")
SETTINGS = """
seed = 1
suppress-health-check = ["all"]
warnings = false
continue-on-failure = true
request-timeout = 120
max-redirects = 0

[generation]
max-examples = {examples}
no-shrink = true
database = "none"
with-security-parameters = false

[phases.coverage]
unexpected-methods = []
"""


def input_fields(document):
    """The names of the fields of every request body, however deep."""
    schemas, names, seen = document["components"]["schemas"], set(), set()
    pending = [operation.get("requestBody") for path in document["paths"].values() for operation in path.values()]
    while pending:
        for name in set(re.findall(r'#/components/schemas/([^"]+)', json.dumps(pending.pop()))) - seen:
            seen.add(name)
            pending.append(schemas[name])
            names |= set(schemas[name].get("properties", ()))
    return names


async def fuzz(world, url, examples, **plan):
    document = (await world.operator.http.get(f"{url}/openapi.json")).json()
    places = set(filter(NAMES_A_PLACE.search, input_fields(document)))
    assert places <= {*plan["harmless"], *IN_A_CHECKOUT}, "Give these a harmless value."

    folder = world.folder / "schemathesis"
    folder.mkdir()
    (folder / "schemathesis.toml").write_text(SETTINGS.format(examples=examples))
    log = folder / "answers"
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PYTHONHASHSEED": "0",
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("steering.py")),
        "FUZZ_PLAN": json.dumps(plan | {"log": str(log)}),
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json", "--no-color"]
    command += ["--phases=coverage,fuzzing", f"--checks={','.join(CHECKS)}", f"--exclude-operation-id={LEFT_OUT}"]
    output = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, **output)
    try:
        print((await process.communicate())[0].decode())
    finally:
        if process.returncode is None:
            process.kill()

    assert process.returncode == 0, "Schemathesis's report is in the captured output."

    answers = [line.split() for line in log.read_text().splitlines()]
    operations = {operation["operationId"] for path in document["paths"].values() for operation in path.values()}
    reached = {operation for operation, _, code in answers if code not in TURNED_AWAY}
    assert operations - reached - {LEFT_OUT} == set(), "These were always turned away. Set up what they need."


@pytest.fixture
async def stocked(world, sandbox):  # noqa: F811
    """A project with documents, a landed queue, one that waits to land, a run that is live, and a booking."""
    await world.restart("engine", notify_seconds=3600)  # Or a process would tell of each of some hundred proposals.
    await sandbox.bus.report_ready()
    op = world.operator
    remote = await world.add_project()
    await op.put("/projects/shop/documents/plan", text="Sell hats.")
    await op.post("/agents", name="claude", harness="claude")
    landed = await op.start("Add a cap")
    await (await sandbox.turn()).deliver(files={"cap.txt": "A cap\n"})
    await op.until(landed, reason="confirm")
    await op.post(f"/queues/{landed}/land")
    landing = await op.start("Add a hat", after=landed)
    await (await sandbox.turn()).deliver(files={"hat.txt": "A hat\n"})
    await op.until(landing, reason="confirm")
    running = await op.start("First", "Second")
    turn = await sandbox.turn()

    far = (await op.post("/agents", name="far", harness="remote"))["token"]
    free = await op.queue(await op.start(*"ABCDEFGH", role="free"))
    step = free["steps"][0]["id"]
    booked = await op.http.post(
        f"{world.door_url}/api/v1/book", json={"step": step}, headers={"Authorization": f"Bearer {far}"}
    )

    async def keep_running():
        while True:
            await sandbox.renew(turn.lease)
            await asyncio.sleep(5)

    renewing = asyncio.create_task(keep_running())
    yield {
        "remote": str(remote),
        "landed": await op.queue(landed),
        "landing": landing,
        "running": running,
        "worker": turn.task.token,
        "far": far,
        "step": step,
        "booking": booked.json()["booking"],
    }
    renewing.cancel()
    await asyncio.wait([renewing])


async def test_the_door(world, stocked):
    await world.operator.put("/roles/worker-external", tools=["shell", "read", "edit", "queues"])
    real = {"/documents": "plan", "/queues": stocked["landing"], "project": "shop", "step": stocked["step"]}
    real["booking"] = None
    tokens = {"*": [stocked["worker"], stocked["far"]]} | {verb: [stocked["far"]] for verb in ("book", "release")}

    await fuzz(world, world.door_url, 25, tokens=tokens, real=real, real_for={}, harmless={})


async def stock_the_room(room):  # noqa: F811
    """Returns what each of its operations is to act on."""
    await room.operator.patch("/room", turn_limit=1)
    await room.add("newcomer")
    member = await room.join("member")
    for _ in range(3):
        await member.send("One is published, and two are held.")
    await member.put("request", client_id="1", kind="help", text="Help")
    await member.next("requested")
    return {
        "get_room_message": {"/messages": 1},
        "grant_room_history": {"/members": "newcomer", "after": 0},
        "release_held_message": {"/held": 1},
        "drop_held_message": {"/held": 2},
        "answer_room_request": {"/requests": 1},
    }


async def stock_agora(op, sandbox):  # noqa: F811
    """Returns what each of its operations is to act on."""
    queue = await started(op, "fast")
    await play(sandbox, queue, review=found("It refunds too much."))
    real = {"/pipelines": queue, "/examinations": 1, "finding": "1-R1", "agents": ["claude", "codex"]}
    operations = ("start_pipeline", "get_pipeline", "choose_pipeline", "triage_pipeline", "decide_pipeline")
    return dict.fromkeys(
        (*operations, "propose_from_finding", "read_examined_diff", "export_report", "export_report_page"), real
    )


@pytest.mark.exhaustive
async def test_the_gateway(world, stocked, sandbox, room, sandboxes, hooks):  # noqa: F811
    op = world.operator
    await op.post("/agents", name="codex", harness="codex")
    agora = await stock_agora(op, sandbox)
    await world.add_project("spare")
    await sandboxes("spare")
    for name in ("kept", "spare"):
        await op.put(f"/secrets/{name}", value=f"The secret called {name}")
        await op.put(f"/notifications/{name}", url=hooks.url(name))
    await op.post("/agents", name="spare", harness="claude")
    job = {"project": "shop", "schedule": "0 3 * * *", "timezone": "Europe/Rome", "command": "true"}
    jobs = [(await op.post("/cron", name=name, **job))["id"] for name in ("kept", "spare")]
    own = op.http.headers["Authorization"].removeprefix("Bearer ")
    [own_id] = [token["id"] for token in await op.items("/tokens")]
    leaving, _ = [(await op.post("/tokens", label=label, passphrase=PASSPHRASE))["token"] for label in "ab"]
    spare_token = max(token["id"] for token in await op.items("/tokens"))
    landing = stocked["landing"]

    real = {
        "/projects": "shop",
        "/documents": "plan",
        "/agents": "claude",
        "/sandboxes": "one",
        "/cron": jobs[0],
        "/secrets": "kept",
        "/notifications": "kept",
        "/tokens": own_id,
        "/bookings": stocked["booking"],
        "/queues": stocked["running"],
        "/runs": 1,
        "/provenance": stocked["landed"]["landed_commit"],
        "project": "shop",
        "projects": ["shop"],
        "agent": "claude",
        "role": "worker-external",
        "queue": landing,
        "base": "main",
        "schedule": job["schedule"],
        "timezone": job["timezone"],
        "passphrase": PASSPHRASE,
    }
    # What removes or closes a thing gets a spare one, so that the others, and the token, last to the end.
    real_for = {
        "remove_project": {"/projects": "spare"},
        "remove_agent": {"/agents": "spare"},
        "remove_secret": {"/secrets": "spare"},
        "remove_channel": {"/notifications": "spare"},
        "remove_sandbox": {"/sandboxes": "spare"},
        "remove_job": {"/cron": jobs[1]},
        "revoke_token": {"/tokens": spare_token},
        "reject_queue": {"/queues": await op.propose("Rejected")},
        "revert_queue": {"/queues": stocked["landed"]["id"]},
        "cancel_queue": {"/queues": await op.start("Cancelled", agent="claude")},
        **{name: {"/queues": landing} for name in ("read_diff", "send_comments", "land_queue")},
        **{name: {"/agents": "far"} for name in ("replace_agent_token", "revoke_agent_token")},
        **{name: {"/agents": "codex"} for name in ("begin_device_log_in", "cancel_device_log_in")},
        **await stock_the_room(room),
        **agora,
        "sign_in": {"token": "sk-ant-oat01-" + "a" * 95},
    }
    harmless = {
        "repo": stocked["remote"],
        "forge": None,
        "forge_url": f"http://{hooks.host}",
        "required_checks": "test",
        "url": hooks.url("fuzzed"),
        "base_url": f"http://{hooks.host}",
        "hosts": hooks.host,
        "read_paths": str(world.folder),
        "command": "true",
        "setup": "true",
        "check": "true",
    }
    tokens = {"*": [own], "log_out": [leaving]}

    await fuzz(world, world.url, 5, tokens=tokens, real=real, real_for=real_for, harmless=harmless)

    assert (await op.get("/projects/shop"))["repo"] == stocked["remote"]
