"""Programs installed in the ways that people install them, found from a service's bare PATH and run in the cage."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from domo_contracts.agents import Harness
from domo_contracts.runs import EndCause
from domo_sandbox.harnesses import installations, programs
from domo_sandbox.harnesses.driver import RunRefused
from tests.doubles.model_server import cli
from tests.harnesses.bench import plant

# It stands for Node, which the tests do not need: it is outside the system's folders, and runs shell scripts.
NODE = '#!/bin/sh\nexec /bin/sh "$@"\n'


@pytest.fixture
def operator(bench, tmp_path, monkeypatch):
    """The home folder of the user who runs the stack."""
    home = tmp_path / "operator"
    plant(home, {"diary": "private"})
    home.chmod(0o700)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    monkeypatch.delenv("PYENV_VERSION", raising=False)
    return home


def package(**manifest):
    return json.dumps(manifest)


def readable(*paths):
    """A script that prints the name of each of these files that it can read."""
    return "".join(f"cat '{path}' >/dev/null 2>&1 && echo {path.name}\n" for path in paths) + "true\n"


async def test_a_link_to_a_single_binary(bench, operator):
    plant(operator, {".local/share/claude/versions/2.1": "#!/bin/sh\necho ran\n" + readable(operator / "diary")}, 0o755)
    plant(operator, {".local/bin/tool": operator / ".local/share/claude/versions/2.1"})

    assert (await bench.command("tool")).last_words == "ran"
    assert (await bench.command("~/.local/bin/tool")).last_words == "ran"


@pytest.mark.parametrize("platform", ["@maker/tool/node_modules/@maker/tool-linux", "@maker/tool-linux"])
async def test_an_npm_package_under_nvm_with_its_platform_package(bench, operator, platform):
    prefix = operator / ".nvm/versions/node/v22.1.0"
    modules = prefix / "lib/node_modules"
    looks = readable(modules / platform / "binary", modules / "other/unrelated", operator / "diary")
    files = {
        "@maker/tool/package.json": package(optionalDependencies={"@maker/tool-linux": "1", "@maker/tool-mac": "1"}),
        "@maker/tool/bin/tool.js": f"#!/usr/bin/env -S nodule\n{looks}",
        f"{platform}/package.json": package(),
        f"{platform}/binary": "",
        "other/package.json": package(),
        "other/unrelated": "",
    }
    plant(modules, files, 0o755)
    plant(prefix, {"bin/nodule": NODE, "bin/tool": Path("../lib/node_modules/@maker/tool/bin/tool.js")}, 0o755)
    plant(operator, {".nvm/versions/node/v9.0.0/bin/tool": "#!/bin/sh\necho old"}, 0o755)

    assert (await bench.command("tool")).last_words == "binary"


async def test_a_wrapper_script_that_hands_over_to_a_local_package(bench, operator):
    local = operator / ".claude/local"
    files = {
        "tool": f'#!/bin/bash\nexec "{local}/node_modules/.bin/tool" "$@"\n',
        "node_modules/.bin/tool": Path("../tool/cli.js"),
        "node_modules/tool/cli.js": '#!/usr/bin/env nodule\necho "ran $1"',
        "node_modules/tool/package.json": package(),
    }
    plant(local, files, 0o755)
    plant(operator, {".local/bin/nodule": NODE}, 0o755)

    assert (await bench.command("tool", "well")).last_words == "ran well"


async def test_a_script_in_a_venv_with_its_packages_and_base_python(bench, operator):
    folder = operator / ".local/share/pipx/venvs/tool"
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/python*/site-packages")
    script = f"#!{folder}/bin/python\nimport ssl, helper"
    plant(operator, {site / "helper.py": "print('ran')", folder / "bin/tool": script}, 0o755)
    plant(operator, {".local/bin/tool": folder / "bin/tool"})

    assert (await bench.command("tool")).last_words == "ran"


async def test_a_pyenv_shim_stands_for_the_chosen_version(bench, operator, monkeypatch):
    files = {f"versions/{version}/bin/tool": f"#!/bin/sh\necho {version}" for version in ("3.9.9", "3.9.10", "3.12.1")}
    plant(operator / ".pyenv", {"shims/tool": '#!/bin/sh\nexec pyenv exec "$0"', "version": "3.9\n", **files}, 0o755)
    plant(operator, {".local/bin/tool": "#!/bin/sh\necho system"}, 0o755)
    monkeypatch.setenv("PATH", f"{operator}/.pyenv/shims:/usr/bin:/bin")

    assert (await bench.command("tool")).last_words == "3.9.10"
    monkeypatch.setenv("PYENV_VERSION", "system")
    assert (await bench.command("tool")).last_words == "system"


def test_the_home_folder_is_never_opened_whole(operator):
    plant(operator, {"codex-package.json": "{}", "bin/codex": ""})

    assert installations.of(operator / "bin/codex") == [operator / "bin/codex"]


def test_an_installed_cli_goes_before_the_packaged_one(operator, harness, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert programs.find_cli(harness) == Path(cli(harness))

    for folder in (operator / ".local/bin", tmp_path / "bin"):
        plant(folder, {harness.value: ""}, 0o755)
        assert programs.find_cli(harness) == folder / harness.value


def test_a_missing_cli_is_refused_with_the_way_to_install_it(operator, tmp_path):
    """In another process, whose Python finds our code and not the makers' packages."""
    script = f"""
import sys
from pathlib import Path
from domo_contracts.agents import Harness
from domo_sandbox.harnesses import programs
sys.path.clear()
programs.locate_cli(Harness.CODEX, None, Path({str(tmp_path)!r}))
"""
    env = {"HOME": str(operator), "PATH": "/nowhere"}

    said = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stderr

    assert "RunRefused: `codex` is not installed: it is not on the sandbox's PATH (/nowhere), nor in ~/.local" in said
    assert "`npm install -g @openai/codex`" in said


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("no-such-tool", "`no-such-tool` is not on the sandbox's PATH"),
        ("/no/such/tool", "does not exist: /no/such/tool"),
        ("~/diary", "is not executable: run `chmod +x"),
        ("python3 agent.py", "use `sh -c LINE`"),
        ("python3 /some/agent.py", "use `sh -c LINE`"),
        ("~/orphan", "`no-such-interpreter` is not on the sandbox's PATH"),
        ("~/from-windows", "Windows line endings"),
        ("x" * 5000, "is not installed"),
    ],
    ids=range(8),
)
def test_a_command_that_cannot_run_is_refused_with_advice(operator, tmp_path, command, advice):
    plant(operator, {"orphan": "#!/usr/bin/env no-such-interpreter\n", "from-windows": "#!/bin/sh\r\ntrue\r\n"}, 0o755)

    with pytest.raises(RunRefused) as refusal:
        programs.locate_cli(Harness.CLAUDE, [command], tmp_path)

    assert refusal.value.cause == EndCause.CANNOT_START
    assert advice in refusal.value.detail
