"""Killing the stack, or a part of it, with work in flight."""

import shutil

import psutil
import pytest

from plugins.hermes.room import client
from tests.doubles.model_server import Hold, Run, Say
from tests.plugin.members import Member
from tests.support.processes import alive
from tests.support.repositories import bare_remote, git
from tests.support.waiting import eventually


def once(name):
    """Safe to repeat, as an agent that looks at `git log` first would be."""
    return f'echo {name} > {name}; git add {name}; git commit -qm "Add {name}" || true'


async def assert_landed_once(stack, queue, remote):
    landed = await stack.operator.until(queue, outcome="landed")
    assert (landed["steps_used"], [step["state"] for step in landed["steps"]]) == (2, ["done", "done"])
    assert git(remote, "log", "--format=%s", "main").split("\n") == ["Add two", "Add one", "Begin"]
    types = await stack.operator.event_types(queue)
    assert [types.count(kind) for kind in ("step.delivered", "step.reviewed", "queue.closed")] == [2, 2, 1]
    return landed


class Talk:
    """In the room, one member talks and another listens, and both outlive the stack."""

    def __init__(self, stack):
        self.stack, self.members, self.said = stack, [], []

    async def begin(self):
        stack = self.stack
        await stack.operator.patch("/room", turn_limit=100)
        for name in ("ada", "bob"):
            token = (await stack.operator.post("/agents", name=name, harness="remote"))["token"]
            self.members.append(Member(f"http://127.0.0.1:{stack.door_port}", token, stack.folder / f"{name}.db"))
            await self.members[-1].join()

    async def be_in_mid_flow(self):
        (ada, bob), before = self.members, len(self.said)
        for number in range(before, before + 30):
            self.said.append(("ada", str(number)))
            ada.say(str(number))
        await eventually(lambda: len(bob.inbox) > before)

    async def assert_heard_once(self):
        await eventually(lambda: self.said[-1] in self.members[1].inbox)
        assert self.members[1].inbox == self.said
        assert (await self.stack.operator.get("/room"))["head"] == len(self.said)


@pytest.fixture
async def talk(stack, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_PAUSE", client.FIRST_PAUSE)
    talk = Talk(stack)
    yield talk
    for member in talk.members:
        await member.die()


async def test_nothing_acknowledged_is_lost_and_nothing_is_recorded_twice(stack, model, talk):
    """Killed thrice: in mid-step, between a delivery and the end of its run, and during the check."""
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git")
    deliver = Run("domo-door deliver --brief Done.")
    daemon = "setsid sleep 600 </dev/null >/dev/null 2>&1 & "
    model.when("Make one", Run(daemon + once("one")), in_mid_step := Hold(deliver))
    model.when("Make two", Run(once("two")), deliver, after_delivery := Hold(Say("Bye.")))
    await stack.up()
    await stack.add_agent("claude", model)
    await op.post("/projects", name="shop", repo=str(remote), check="sleep 600", landing="auto", min_docs=[])
    queue = await op.start("Make one.", "Make two.", cap=2)

    await talk.begin()
    await eventually(in_mid_step.reached.is_set)
    await talk.be_in_mid_flow()
    everything = stack.processes()
    daemons = [process for process in everything if process.cmdline() == ["sleep", "600"]]
    assert daemons
    await stack.kill([process for process in everything if process not in daemons])
    in_mid_step.release()
    await stack.up()
    assert alive(everything) == []

    await eventually(after_delivery.reached.is_set)
    everything = stack.processes()
    await stack.kill(everything[:1])  # `domo up` alone.
    await stack.up()
    assert alive(everything) == []

    async def checking():
        return [run for run in await op.items("/runs", state="running") if run["kind"] == "check"]

    await eventually(checking)
    await stack.kill(stack.processes())
    shutil.rmtree(stack.home / "nats/jetstream")
    await stack.up()
    await op.patch("/projects/shop", check="test -f two")

    landed = await assert_landed_once(stack, queue, remote)
    runs = await op.items("/runs", queue=queue)
    assert [run["cause"] for run in runs if run["kind"] == "step"] == ["lost", "finished", "lost"]
    assert {request.session for request in model.requests} == {landed["session_id"]}
    await talk.assert_heard_once()


@pytest.mark.parametrize("part", ["postgres", "nats-server", "domo_sandbox"])
@pytest.mark.slow
async def test_a_part_that_dies_is_started_again_and_the_work_goes_on(stack, part):
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git")
    await stack.up()
    wait = 'domo-door note Waiting.; until [ "$(domo-door read go 2>/dev/null)" ]; do sleep 1; done'
    await stack.add_script(f"name=$(grep -o 'Make [a-z]*' | tail -1 | cut -c6-); {wait}; {once('$name')}")
    await op.post("/projects", name="shop", repo=str(remote), check="true", landing="auto", min_docs=[])
    queue = await op.start("Make one.", "Make two.", cap=2)

    async def waiting():
        return (await op.queue(queue))["steps"][0]["notes"]

    await eventually(waiting)
    (victim,) = [
        child for child in psutil.Process(stack.process.pid).children() if part in " ".join(child.cmdline()[:4])
    ]
    victim.kill()
    await eventually(lambda: not alive([victim]))
    await stack.ready()
    await op.put("/projects/shop/documents/go", text="Go.")
    await assert_landed_once(stack, queue, remote)
