"""`domo-door`, in the cage, at the real door."""

import asyncio
import json
import re
import sys
from pathlib import Path

import pytest

import domo_sandbox
from domo_contracts.runs import EndCause
from domo_sandbox.cage.network import Network
from tests.harnesses.bench import plant
from tests.support.edge import next_order
from tests.support.waiting import eventually


@pytest.fixture
async def queue(world, bench):
    """A queue whose step is running, with the token in the bench's environment."""
    await world.add_project(min_docs=["plan"])
    await world.operator.post("/agents", name="ada", harness="command", command=["true"])
    queue = await world.operator.start("Paint the shed.")
    order = await next_order(world)
    bench.env = {"DOMO_DOOR": world.door_url, "DOMO_TOKEN": order.task.token}
    bench.network = Network(connect=frozenset({world.wiring.options.door_port}))
    return queue


async def says(bench, script):
    outcome = await bench.command("sh", "-ec", script)
    assert outcome.cause == EndCause.FINISHED, outcome.detail
    return outcome.last_words


async def refuses(bench, script):
    outcome = await bench.command("sh", "-ec", script)
    assert "exited with status 1" in (outcome.detail or ""), outcome
    assert "Traceback" not in outcome.last_words
    return outcome.last_words


@pytest.mark.slow
async def test_assignment_documents_and_proposals(world, bench, queue):
    bench.env["http_proxy"] = bench.env["HTTP_PROXY"] = world.url
    plant(bench.checkout, {"saved.md": "\ufeffCittà\r\n"})

    assert json.loads(await says(bench, "domo-door assignment"))["step"]["prompt"] == "Paint the shed."
    assert await says(bench, "domo-door write plan saved.md; domo-door read plan") == "Wrote plan, version 1.\nCittà"
    assert await says(bench, "seq 30000 | domo-door write long; domo-door read long | head -1") == (
        "Wrote long, version 1.\n1"
    )
    assert "plan  (version 1, by ada)" in await says(bench, "domo-door documents")
    assert "has no document 'roadmap'" in await refuses(bench, "domo-door read roadmap")
    assert "name: " in await refuses(bench, "domo-door read 'no such?'")

    await world.operator.put("/projects/shop/documents/plan", text="The operator's plan.")
    assert (await refuses(bench, "echo Mine | domo-door write plan")).endswith("current text:\nThe operator's plan.")
    assert await says(bench, "echo Merged | domo-door write plan") == "Wrote plan, version 3."

    await says(bench, "echo Sand | domo-door propose --title Fence --step - --step '--paint it'")
    [proposed] = await world.operator.items("/queues", state="proposed")
    steps = (await world.operator.queue(proposed["id"]))["steps"]
    assert [step["prompt"] for step in steps] == ["Sand", "--paint it"]

    assert "queues" in await refuses(bench, "domo-door queues")
    await world.operator.put("/roles/worker-external", tools=["shell", "queues"])
    assert await says(bench, "domo-door queues fence") == f"{proposed['id']}  Fence  (proposed)"
    assert json.loads(await says(bench, f"domo-door queue '#{proposed['id']}'"))["title"] == "Fence"


async def test_a_delivery_names_artifacts_from_the_root_and_shows_warnings(world, bench, queue):
    plant(bench.checkout, {"src/a.py": "", "src/b.py": "", "README": "", "src/link": Path("/usr")})
    artifacts = '--artifact a.py --artifact "$PWD/b.py" README --artifact ./link --artifact ../gone'

    said = await says(bench, f"cd src; echo Long | domo-door deliver --brief '-Painted.' --report - {artifacts}")

    assert re.fullmatch(r"Delivered.*\nWarning: .*plan.*", said)
    [(delivery,)] = await world.sql("SELECT delivery FROM engine.reports")
    assert (delivery["status"], delivery["brief"], delivery["report"]) == ("done", "-Painted.", "Long\n")
    assert delivery["artifacts"] == ["src/a.py", "src/b.py", "README", "src/link", "gone"]


async def test_a_call_whose_answer_is_lost_in_a_restart_is_recorded_once(world, bench, queue):
    connections = 0

    async def relay(reader, writer):
        nonlocal connections
        connections += 1
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        from_door, to_door = await asyncio.open_connection("127.0.0.1", world.wiring.options.door_port)
        to_door.write(head.replace(b"\r\n", b"\r\nConnection: close\r\n", 1) + body)
        answer = await from_door.read()
        to_door.close()
        if connections == 1:
            await world.restart("door")
        else:
            writer.write(answer)
        writer.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        bench.env["DOMO_DOOR"], bench.network = f"http://127.0.0.1:{port}/", Network(frozenset({port}))
        assert await says(bench, "domo-door note -50% done") == "Noted."

    assert connections == 2
    assert await world.sql("SELECT text FROM engine.notes") == [("-50% done",)]


@pytest.mark.parametrize(
    ("command", "lesson"),
    [
        ("domo-door finish", "domo-door deliver --brief TEXT"),
        ("domo-door deliver --brief two words", "Put quotes around"),
        ("echo x | domo-door deliver --brief - --report -", "Only one argument can be -"),
        ("domo-door write plan </dev/null", "Standard input is empty"),
        ("domo-door write plan 'The text itself'", "send the text on standard input"),
        ("domo-door deliver --brief Done --artifact ~/notes", "outside the repository"),
        ("domo-door assignment", "DOMO_DOOR and DOMO_TOKEN must be set"),
    ],
)
async def test_a_mistake_is_answered_with_a_lesson(bench, command, lesson):
    assert lesson in await refuses(bench, command)


async def test_it_opens_neither_our_source_nor_our_venv(bench):
    ours = (domo_sandbox.__file__, Path(sys.prefix, "pyvenv.cfg"))
    script = "domo-door help | head -1; " + "".join(f"cat '{file}' 2>/dev/null || true; " for file in ours)

    assert await says(bench, script) == "Usage:"


@pytest.mark.slow
async def test_the_manuals_example_agent_passes_the_review(world, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/agents.md").read_text()
    plant(tmp_path, {"agent": re.search(r"```sh\n(#!.*?)```", manual, re.DOTALL)[1]}, 0o755)
    await world.start("sandbox")
    await world.add_project(min_docs=["plan", "roadmap", "progress"])
    await world.operator.post("/agents", name="mine", harness="command", command=[str(tmp_path / "agent")])

    queue = await world.operator.start("Paint the shed.")

    async def reviewed():
        return [step for step in (await world.operator.queue(queue))["steps"] if step["review"]]

    [step] = await eventually(reviewed)
    assert (step["state"], step["brief"], step["artifacts"]) == ("done", "Recorded the task.", ["TASKS.md"])
