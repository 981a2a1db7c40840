"""`domo-sandbox` by hand, and what it says of the machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from domo_sandbox.cage.cages import CannotLaunch, Job


def launch(yard, *args, **options):
    program = Path(sys.executable).with_name("domo-sandbox")
    return subprocess.run([program, *args], cwd=yard.work, capture_output=True, text=True, check=False, **options)


def test_it_runs_a_command_on_its_standard_input(yard):
    script = 'read line; echo "$line $GREETING" > said; cat said; exit 4'
    env = os.environ | {"CAGE_GREETING": "there"}
    ran = launch(yard, "--write", ".", "--", "sh", "-c", script, input="hello\n", env=env, umask=0o077)
    assert (ran.returncode, ran.stdout, ran.stderr) == (4, "hello there\n", "")


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["--offline", "--read", ".", "--", "no-such-program"], 127, "Cannot run no-such-program"),
        (["--offline", "--read", ".", "--", "/etc"], 126, "Cannot run /etc in the cage: Permission denied"),
        (["--offline", "--write", "missing", "--", "true"], 125, "missing"),
        (["--port", "70000", "--", "true"], 2, "'70000' is not a port"),
        ([], 2, "required"),
    ],
)
def test_a_mistake_is_named(yard, args, code, words):
    ran = launch(yard, *args)
    assert ran.returncode == code
    assert words in ran.stderr


@pytest.mark.parametrize(("argv", "words"), [(["no-such-program"], "not found"), (["echo", "é" * 99_000], "128 KiB")])
async def test_the_service_can_tell_that_a_command_never_began(yard, argv, words):
    with pytest.raises(CannotLaunch, match=words):
        async with yard.cages.started(Job(argv, yard.policy()), print, print) as caged:
            await caged.exited.wait()
    assert (await yard.run("exit 127")).code == 127


def test_the_launcher_imports_no_library():
    code = "import sys; had = set(sys.modules); import domo_sandbox.cage.launcher; print(*set(sys.modules) - had)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"domo_sandbox", "domo_runtime"}
