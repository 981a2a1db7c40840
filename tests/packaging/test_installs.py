"""What is installed the usual ways, far from the checkout, does the whole job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repositories import commit, git

ROOT = Path(__file__).parents[2]
UV = ROOT / "scripts/uv"


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def from_a_wheel(venv, source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    run(UV, "pip", "install", "--python", venv, *source.glob("dist/*.whl"))


def from_git_with_pip(venv, source):
    git(source, "init", "--quiet")
    commit(source, {})
    run(UV, "pip", "install", "--python", venv, "pip")
    run(venv / "bin/pip", "install", f"git+file://{source}")


@pytest.mark.parametrize("install", [from_a_wheel, pytest.param(from_git_with_pip, marks=pytest.mark.exhaustive)])
@pytest.mark.slow
def test_an_installed_domo_runs_the_demo(install, tmp_path):
    source, venv, scratch = tmp_path / "source", tmp_path / "venv", tmp_path / "scratch"
    for folder in ("cli", "libs", "services"):
        shutil.copytree(ROOT / folder, source / folder)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    run(UV, "venv", "--python", sys.executable, venv)
    # The locked packages come from uv's cache, which leaves the installer only the project itself.
    run(UV, "pip", "install", "--python", venv, "--requirements", ROOT / "requirements/runtime.txt")
    install(venv, source)
    shutil.rmtree(source)

    scratch.mkdir()
    path = os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(ROOT))
    env = {"PATH": path, "HOME": str(scratch), "TMPDIR": str(scratch)}
    demo = run(venv / "bin/domo", "demo", cwd=scratch, env=env)

    for stage in ("not a model", "Step 2: refused", "paused: step_cap", "ok: Goodbye", "+    word=Goodbye", "Landed: "):
        assert stage in demo.stdout
    assert "Traceback" not in demo.stderr
    assert list(scratch.iterdir()) == []
