"""Harness `command`."""

import sys

import pytest

from domo_contracts.runs import EndCause, Usage
from tests.harnesses.bench import plant


async def test_a_command_gets_the_prompt_and_keeps_its_session_and_home(bench):
    script = 'cat >>~/seen; cat ~/seen; echo " $DOMO_SESSION $DOMO_MODEL $DOMO_BASE_URL"'
    bench.configure(model="small", base_url="http://127.0.0.1:8080")

    first = await bench.command("sh", "-c", script, prompt="one,")
    second = await bench.run("two", first.session)

    assert (second.cause, second.usage, second.session) == (EndCause.FINISHED, Usage(), first.session)
    assert second.last_words == f"one,two {first.session.id} small http://127.0.0.1:8080"


@pytest.mark.parametrize(
    ("script", "detail"),
    [
        ("echo no luck >&2; exit 3", "The command exited with status 3. Its output ends:\nno luck"),
        ("kill -9 $$", "The command was ended by signal 9 (Killed), and printed nothing."),
    ],
)
async def test_any_other_exit_is_a_failure(bench, script, detail):
    outcome = await bench.command("sh", "-c", script)

    assert (outcome.cause, outcome.detail) == (EndCause.FAILED, detail)


@pytest.mark.parametrize("python", ["python3", sys.executable], ids=["by-name", "ours"])
async def test_a_script_given_as_an_argument_is_readable_and_its_neighbours_are_not(bench, tmp_path, python):
    beside = tmp_path / "my agent/beside.txt"
    script = f"import json, ssl\ntry: open({str(beside)!r})\nexcept OSError: print('kept out')"
    plant(tmp_path, {"my agent/agent.py": script, beside: "private"})

    outcome = await bench.command(python, tmp_path / "my agent/agent.py", "/" + "long text " * 1000)

    assert outcome.last_words == "kept out"


async def test_a_relative_command_is_a_file_of_the_checkout(bench):
    plant(bench.checkout, {"tools/agent": "#!/bin/sh\necho from the checkout"}, 0o755)

    assert (await bench.command("tools/agent")).last_words == "from the checkout"
