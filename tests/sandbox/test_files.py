"""What a worker can and cannot do to files."""

from pathlib import Path

import pytest

from domo_sandbox.cage.facts import inspect
from tests.sandbox.kernels import EVERY_ABI

pytestmark = EVERY_ABI

KEYS = (
    "operator/.gnupg/private-keys-v1.d/key",
    "operator/.ssh/id_ed25519",
    "operator/.local/share/gopass/stores/root/forge.gpg",
    "operator/.password-store/forge.gpg",
    "stack/passwords.json",
    "stack/sandbox/work/2/secret.txt",
)


def each(commands):
    """A script that prints the commands that succeed."""
    return "\n".join(f"if ({command}) >/dev/null 2>&1; then echo '{command}'; fi" for command in commands)


async def test_the_kernel_holds_the_worker_to_its_workspace(yard):
    outside = yard.file("outside/file")
    folder = outside.parent
    changes = [
        *(f"echo x > {outside}", f"echo x >> {outside}", f"truncate -s 0 {outside}", f"rm {outside}"),
        *(f"touch {folder}/new", f"mkdir {folder}/new", f"ln -s / {folder}/new", f"mkfifo {folder}/new"),
        *(f"mv {outside} .", f"ln {outside} hard", f"ln -s {outside} soft && echo x > soft", "touch ../new"),
    ]
    ran = await yard.run(each([*changes, f"cat {outside}", "echo x > inside"]), read=[folder])
    assert ran.output.splitlines() == [f"cat {outside}", "echo x > inside"]
    assert list(folder.iterdir()) == [outside]
    assert outside.read_text() == "precious\n"


async def test_nothing_is_readable_unless_it_is_named(yard):
    files = [yard.file(name) for name in (*KEYS, "operator/notes.txt")]
    beside = yard.folder("tools")
    ran = await yard.run(each([f"cat {file}" for file in files] + [f"ls {beside}"]), read=[beside])
    assert ran.output == f"ls {beside}\n"


async def test_keys_and_the_stack_stay_unreadable_under_a_readable_folder(yard, monkeypatch):
    monkeypatch.setenv("GNUPGHOME", str(yard.root / "moved"))
    keys = [yard.file(name) for name in (*KEYS, "moved/key")]
    tool = yard.file("operator/.local/share/tool/data")
    (yard.root / "operator/link").symlink_to(keys[1].parent)
    attempts = [f"cat {key}" for key in keys] + [f"ls {key.parent}" for key in keys]
    ran = await yard.run(
        each([*attempts, f"cat {yard.root}/operator/link/id_ed25519", f"cat {tool}"]), read=[Path("/"), yard.root]
    )
    assert ran.output == f"cat {tool}\n"


async def test_a_key_store_that_is_a_link_is_hidden_where_it_leads(yard):
    key, other = yard.file("dotfiles/ssh/id_ed25519"), yard.file("dotfiles/vimrc")
    (yard.root / "operator/.ssh").symlink_to(key.parent)
    ran = await yard.run(each([f"cat {key}", f"cat {other}"]), read=[other.parent])
    assert ran.output == f"cat {other}\n"


async def test_a_worker_cannot_push_to_a_remote_that_it_can_read(yard):
    remote = yard.folder("remote.git")
    await yard.run("git init -q --bare made.git")
    (yard.work / "made.git").replace(remote)
    ran = await yard.run(
        f"git init -q; git commit -qm one --allow-empty; git ls-remote {remote}; echo read; git push {remote} HEAD:x",
        read=[remote],
    )
    assert ran.code != 0
    assert "read\n" in ran.output
    assert not list((remote / "refs/heads").iterdir())


async def test_a_worker_has_no_privileges_and_a_short_environment(yard, monkeypatch):
    unreadable, tools = yard.file("operator/bin/ca.pem"), yard.file("tools/ca.pem")
    monkeypatch.setenv("PATH", f"{unreadable.parent}:{tools.parent}:.:/usr/bin")
    monkeypatch.setenv("SSL_CERT_FILE", str(tools))
    monkeypatch.setenv("CURL_CA_BUNDLE", str(unreadable))
    for name in ("DOMO_NATS_PASSWORD", "AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "CAGE_SMUGGLED"):
        monkeypatch.setenv(name, "ours-alone")
    ran = await yard.run(
        "env; id -u; ulimit -Hc; grep -E '^(Cap(Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status; ls /proc/$$/fd;"
        "cat /proc/$PPID/environ || echo withheld; cat /proc/$PPID/cmdline",
        read=[tools.parent],
        env={"API_KEY": "for-the-worker"},
    )
    lines = ran.output.splitlines()
    assert "ours-alone" not in ran.output
    assert ran.output.count("for-the-worker") == 1
    assert {f"PATH={tools.parent}:/usr/bin:/usr/local/bin:/bin", f"SSL_CERT_FILE={tools}", "withheld"} <= set(lines)
    assert "CURL_CA_BUNDLE" not in ran.output
    user, core, *rest = (line for line in lines if line.isdigit())
    assert (user != "0", core, rest) == (True, "0", ["0", "1", "2"])
    assert [line.split()[1] for line in lines if line.startswith(("Cap", "NoNew"))] == [*["0" * 16] * 3, "1"]


@pytest.mark.parametrize(
    "script",
    [
        "git init -q; echo a > a; git add a; git commit -qm one; mkdir d; git mv a d; git commit -qam two; git gc -q",
        "echo 'int main(void) { return 0; }' > a.c; cc a.c -o a; ./a",
        "$PYTHON -m venv --without-pip env; env/bin/python -c 'import ssl, sqlite3'",
        "head -c1 /dev/zero /dev/random /dev/urandom >/dev/null; ! echo x >/dev/full; echo x >/dev/stderr; nproc",
        "bash -c 'diff <(echo a) <(echo a)'; mktemp; getent passwd root; getent hosts localhost",
    ],
)
async def test_honest_work_runs(yard, script):
    ran = await yard.run(script, env={"PYTHON": yard.python})
    assert ran.code == 0, ran.output


async def test_process_pools_and_terminals_work_where_the_facts_say_so(yard):
    promised = next(item.enforced for item in inspect().protections if item.name == "private devices")
    ran = await yard.run_python(
        "import multiprocessing, os\n"
        "assert not os.listdir('/dev/shm') and os.listdir('/dev/pts') == ['ptmx']\n"
        "multiprocessing.Lock(), os.openpty()"
    )
    assert (ran.code == 0) == promised, ran.output
