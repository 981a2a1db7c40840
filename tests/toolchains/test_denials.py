"""The operator learns what to allow."""

import socket

import pytest

from domo_sandbox.cage.cages import Job
from domo_sandbox.cage.network import Network
from domo_sandbox.cage.policy import Policy
from domo_sandbox.toolchains.denials import Complaints


def install(program, text="echo built"):
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\n{text}\n")
    program.chmod(0o755)


async def test_a_trial_says_what_to_allow_and_passes_once_that_is_done(world, shop, tmp_path):
    install(tmp_path / "kit/bin/kit-build")
    await world.add_project()
    assert (
        "neither a `setup` nor a `check`" in (await world.operator.refused("POST", "/projects/shop/trials"))["detail"]
    )

    await shop.change(setup=f"echo >/tmp/{tmp_path.name}.lock; no-such-tool; {tmp_path}/kit/bin/kit-build")
    failed = await shop.trial()
    assert failed["cause"] == "setup_failed"
    assert failed["detail"].splitlines()[1:4] == [
        "`/tmp` is closed in the cage. Have the program use `$TMPDIR`, as `mktemp` does.",
        "`no-such-tool` is not installed on the sandbox's machine. Install it there, or have `setup` do so.",
        f"`{tmp_path}/kit/bin/kit-build` is outside the cage. Add `{tmp_path}/kit` to the project's read paths.",
    ]

    await shop.change(setup=None, check="kit-build", read_paths=[f"{tmp_path}/kit"])
    passed = await shop.trial()
    assert (passed["cause"], passed["detail"]) == ("finished", None)
    assert "built" in passed["printed"]
    assert await world.operator.items("/queues") == await world.operator.items("/inbox") == []


@pytest.fixture
def explain(tmp_path, monkeypatch):
    """For a stack whose user has `~/.cargo/bin`, `~/.local/bin` and `~/.ssh`. `~` in the text is that home."""
    home, work = tmp_path / "user", tmp_path / "stack/work"
    for program in (
        ".cargo/bin/rustup",
        ".local/bin/kit",
        ".nvm/versions/node/v22/bin/kit-node",
        ".ssh/id",
        "data/set",
    ):
        install(home / program)
    (home / ".cargo/bin/kit-cargo").symlink_to("rustup")
    (home / ".rustup/toolchains").mkdir(parents=True)
    for file in (".rustup/settings.toml", "notes"):
        (home / file).touch()
    with socket.socket(socket.AF_UNIX) as unix, monkeypatch.context() as patch:
        patch.chdir(home)
        unix.bind("daemon")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    policy = Policy(work, work, work, write=[work], private=[work.parent])

    def explain(text, closed=()):
        complaints = Complaints(lambda text: text.replace("hunter2", "hidden"))
        complaints.hear(text.replace("~", str(home)).replace("$HOME", str(work)))
        return "\n".join(complaints.explained(Job((), policy, Network(closed=frozenset(closed))), "builder")).replace(
            str(home), "~"
        )

    return explain


@pytest.mark.parametrize(
    ("printed", "advice"),
    [
        ("/bin/bash: line 1: kit-cargo: command not found", "Add `~/.cargo/bin` and `~/.rustup` to"),
        ("error: rustup could not choose a version of cargo to run", "Add `~/.rustup` to"),
        ("sh: 1: kit: not found", "Add `~/.local/bin` to"),
        ("/usr/bin/env: \u2018kit-node\u2019: No such file or directory", "Add `~/.nvm/versions/node/v22` to"),
        ("make[1]: kit: No such file or directory", "Add `~/.local/bin` to"),
        ('cgo: exec: "kit-cc": executable file not found in $PATH', "`kit-cc` is not installed"),
        ("Error: spawn kit ENOENT", "Add `~/.local/bin` to"),
        ("PermissionError: [Errno 13] Permission denied: '~/data/set'", "Add `~/data` to"),
        ("cat: ~/notes: Permission denied", "Add `~/notes` to"),
        ("cat: ~/.ssh/id: Permission denied", "no setting opens"),
        ("Error: EACCES: permission denied, mkdir '/usr/lib/node_modules/kit'", "Use a folder under `$HOME`"),
        ("mkdir: cannot create directory '/opt/hunter2': Permission denied", "`/opt/hidden` cannot be changed"),
        ("open /var/tmp/kit-none/x: permission denied", "`/tmp` is closed"),
        ("qemu: Could not open /dev/kvm: Permission denied", "The device `/dev/kvm`"),
        ("dial unix ~/daemon: connect: permission denied", "The Unix socket `~/daemon` is outside"),
        ("  s = socket(AF_UNIX)\nPermissionError: [Errno 13] Permission denied", "`unix_sockets` allows"),
        ("Error: listen EACCES: permission denied $HOME/tsx/1.pipe", "`unix_sockets` allows"),
        ("Error: listen EACCES: permission denied 0.0.0.0:3000", "Port 3000 is closed"),
        ("  s.connect(('127.0.0.1', 5432))\nPermissionError: [Errno 13] Permission denied", "ports of role builder"),
        ("curl: (6) Could not resolve host: example.test", "`HTTPS_PROXY`"),
        ("  cause: failed to lookup address information: Name or service not known", "`HTTPS_PROXY`"),
        ("Error: getaddrinfo EAI_AGAIN example.test", "`HTTPS_PROXY`"),
    ],
)
def test_a_denial_is_explained(explain, printed, advice):
    assert advice in explain(printed)
    assert "\n" not in explain(f"{printed}\n{printed}")


@pytest.mark.parametrize(
    "printed",
    [
        "/bin/bash: line 1: ./build.sh: Permission denied",
        "/bin/bash: line 1: $HOME/build.sh: Permission denied",
        "cat: /opt/absent/file: No such file or directory",
        "GET https://example.test/usr/lib 404 Not Found",
        "npm error ERESOLVE could not resolve",
        "FAILED test_login.py::test_permission_denied",
        "git@example.test: Permission denied (publickey).",
        f"cat: /{'long/' * 5000}\0: No such file or directory",
    ],
    ids=lambda printed: printed[:40],
)
def test_other_failures_are_not_blamed_on_the_cage(explain, printed):
    assert explain(printed) == ""


def test_a_server_of_the_machine_is_named_unless_it_is_the_stacks(explain):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        printed = f"Error: connect ECONNREFUSED 127.0.0.1:{port}"
        assert f"server on port {port} is outside the cage" in explain(printed)
        assert explain(printed, closed=[port]) == ""
    assert explain(printed) == ""


def test_a_flood_of_denials_gives_a_few_lines(explain):
    assert len(explain("".join(f"/opt/{n}: Permission denied\n" for n in range(10_000))).splitlines()) == 10
