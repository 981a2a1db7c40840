"""`make chaos` passes on the product, and fails on a copy of it from which one guard has been removed."""

import re
import subprocess
import sys

import pytest

from tests.chaos.copies import ROOT, copy_project
from tests.chaos.removals import REMOVALS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def chaos(python, project, folder, arguments):
    """Its exit code, the rules that it found broken, and all that it said."""
    command = [python, "-m", "tests.chaos", "--seed", "1", "--folder", folder, *arguments.split()]
    done = subprocess.run(
        command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    print(done.stdout)
    return done.returncode, re.findall(r"(?m)^BROKEN +. +(\w+)", done.stdout), done.stdout


def test_a_short_run_keeps_every_promise(tmp_path):
    code, broken, said = chaos(sys.executable, ROOT, tmp_path / "run", "--faults 12 --pace 1 --seconds 600")
    assert (code, broken) == (0, [])
    assert "rules are kept" in said
    assert not (tmp_path / "run").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("removal", REMOVALS.values(), ids=REMOVALS)
def test_the_checker_notices_a_removed_guard(tmp_path, removal):
    python, file = copy_project(tmp_path / "copy"), tmp_path / "copy" / removal.file
    file.write_text(file.read_text().replace(removal.guard, removal.instead))
    code, broken, _ = chaos(python, tmp_path / "copy", tmp_path / "run", f"{removal.faults} --load {removal.load}")
    assert (code, removal.rule in broken) == (1, True)
    assert {"evidence.json", "journal.jsonl", "disks.tar", "logs"} <= {
        each.name for each in (tmp_path / "run").iterdir()
    }
