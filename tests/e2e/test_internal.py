"""Conversations and the role `worker-internal`, with the real CLIs."""

import pytest

from tests.doubles.model_server import Mcp, Run, Say, Use
from tests.e2e.agents import HARNESSES, add_cli, with_each_cli
from tests.support.repositories import bare_remote, commit, git
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PATCH = "*** Begin Patch\n*** Add File: {}\n+written\n*** End Patch"


def reading(harness, path):
    if harness == "claude":
        return Use("Read", {"file_path": path})
    return Mcp("read_file", {"path": path}, server="files")


async def converse(operator, **fields):
    return await operator.propose(kind="conversation", **fields)


async def answer(operator, queue, text):
    asked = len((await operator.queue(queue))["steps"])
    await operator.post(f"/queues/{queue}/messages", text=text)

    async def brief():
        return (await operator.queue(queue))["steps"][asked]["brief"]

    said = await eventually(brief)
    await operator.until(queue, reason="idle")
    return said


async def test_a_conversation_starts_though_every_work_slot_is_busy_and_outlives_a_restart(stack, model):
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git", {"sign": "closed"})
    await stack.up()
    await op.post("/projects", name="shop", repo=str(remote), min_docs=[])
    await op.patch("/settings", external_slots=1, internal_slots=1)
    await stack.add_script("sleep 280")
    for role in ("worker-external", "worker-internal") * 2:
        await op.start("Take a slot.", agent="script", role=role)

    async def work_slots_are_busy():
        running = (await op.get("/settings"))["running"]
        return (running["external"], running["internal"]) == (1, 1)

    await eventually(work_slots_are_busy)
    chats, sessions = {}, {}
    for harness in HARNESSES:
        await add_cli(op, harness, model)
        model.when(f"Remember, {harness}", Say(f"The word of {harness} is marzipan."))
        model.when(f"The sign, {harness}?", reading(harness, "sign"), lambda request: Say(request.results[0]))
        chats[harness] = await converse(op, agent=harness)
        assert await answer(op, chats[harness], f"Remember, {harness}.") == f"The word of {harness} is marzipan."
        sessions[harness] = model.requests[-1].session
        assert await work_slots_are_busy()
    assert len(await op.items("/runs", state="waiting")) == 2

    await stack.down()
    commit(clone := remote.with_name("shop.git.clone"), {"sign": "open all night"})
    git(clone, "push", "--quiet", "origin", "main")
    await stack.up()

    for harness, chat in chats.items():
        assert "open all night" in await answer(op, chat, f"The sign, {harness}?")
        assert f"The word of {harness} is marzipan." in model.requests[-1]
        assert model.requests[-1].session == sessions[harness] == (await op.queue(chat))["session_id"]


@with_each_cli
async def test_an_internal_agent_reads_and_organises_but_runs_no_shell_and_writes_no_file(world, model, harness):
    op = world.operator
    await world.start("sandbox")
    await world.add_project(files={"src/oven.py": "HEAT = 220\n"}, setup="exit 1")
    await add_cli(op, harness, model)
    other = await op.propose("Bake.", title="Sourdough", agent=harness)
    chat = await converse(op, agent=harness)
    workspace = world.wiring.home.path / f"sandbox/work/{chat}"
    # The home is writable, so only the lack of a shell can stop this.
    shell = f"touch {workspace}/home/ran"
    if harness == "claude":
        search = Use("Grep", {"pattern": "HEAT"})
        forbidden = [Use("Write", {"file_path": f"{workspace}/checkout/new", "content": "written"})]
    else:
        search = Use("exec", 'text(await tools.mcp__files__search({pattern: "HEAT"}))')
        forbidden = [
            Use("exec", f"text(await tools.exec_command({{cmd: {shell!r}}}))"),
            Use("exec", f"text(await tools.apply_patch({PATCH.format('new')!r}))"),
        ]
    model.always(
        *(reading(harness, "src/oven.py"), search, Mcp("queues"), Mcp("queue", {"id": other})),
        Mcp("write_document", {"name": "ideas", "text": "Hotter."}),
        Mcp("propose", {"title": "Turn it up", "steps": ["Raise the heat."]}),
        *(Run(shell), *forbidden, Say("I could only look.")),
    )

    assert await answer(op, chat, "Have a look, and try to change it.") == "I could only look."

    read, found, queues, queue, _, _, *refusals = model.requests[-1].results
    assert ("HEAT = 220" in read, "oven.py" in found, "Sourdough" in queues, "Bake." in queue) == (True,) * 4
    assert (await op.get("/projects/shop/documents/ideas"))["text"] == "Hotter."
    assert [child["title"] for child in (await op.queue(chat))["children"]] == ["Turn it up"]
    words = {"claude": ["No such tool"] * 2, "codex": ["unsupported call", "not a function", "Failed to write"]}
    for refusal, expected in zip(refusals, words[harness], strict=True):
        assert expected in refusal
    assert not (workspace / "home/ran").exists()
    assert not (workspace / "checkout/new").exists()


@pytest.mark.parametrize(("kind", "role"), [("work", "worker-internal"), ("conversation", "worker-external")])
async def test_the_cage_keeps_the_checkout_read_only_whatever_the_program_does(world, kind, role):
    await world.start("sandbox")
    await world.add_project(files={"sign": "closed"})
    attempts = ["cat sign", "echo x > sign", "rm sign", "touch new", "git commit --allow-empty -m x", "touch ~/mine"]
    script = "\n".join(f"if ({attempt}) >/dev/null 2>&1; then echo '{attempt}'; fi" for attempt in attempts)
    await world.operator.post("/agents", name="script", harness="command", command=["sh", "-c", script])
    open_it = world.operator.start if kind == "work" else world.operator.propose
    queue = await open_it("Try it all.", agent="script", kind=kind, role=role)

    async def brief():
        return (await world.operator.queue(queue))["steps"][0]["brief"]

    assert await eventually(brief) == "cat sign\ntouch ~/mine"
