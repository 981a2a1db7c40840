"""The main job and its cage, in containers."""

import os
from pathlib import Path

import pytest

from tests.compose.work import add_cli, attempt, committing
from tests.doubles.model_server import Run, Say
from tests.support.repositories import bare_remote, checkout, git

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.xdist_group("shared_server")]

SERVES_ITSELF = """
import http.server, threading, urllib.request
with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
    threading.Thread(target=server.handle_request).start()
    assert urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/").status == 200
"""


@pytest.mark.parametrize("harness", ["claude", "codex"])
async def test_the_images_own_cli_lands_on_a_checkout_whose_files_stay_its_owners(server, model, harness):
    await server.configure()
    op, folder = server.operator, checkout(server.repositories / harness)
    owner = os.geteuid() or 1234
    for path in (folder, *folder.rglob("*")):
        os.chown(path, owner, -1)
    folder.chmod(0o700)
    deliver = Run("domo-door deliver --brief Done.")
    model.when("Make one", Run(committing("one")), deliver, Say("The password is swordfish."))
    model.when("Make two", Run(committing("two")), deliver)
    await add_cli(op, harness, harness, model)
    server.domo("projects", "add", ".", "--check", "cat one two && greet", "--landing", "auto", folder=folder)
    await op.patch(f"/projects/{harness}", min_docs=[])

    queue = await op.start("Make one.", "Make two.", project=harness, agent=harness)
    landed = await op.until(queue, outcome="landed", within=180)

    history = git(folder, "-c", "safe.directory=*", "log", "--format=%H %s").split("\n")
    assert (history[0], len(history)) == (f"{landed['landed_commit']} Add two", 3)
    assert (folder / "two").read_text() == "two\n"
    assert {path.lstat().st_uid for path in folder.rglob("*")} == {owner}
    assert "The password is swordfish." in next(request for request in model.requests if "Make two" in request.prompt)
    # The sandbox has no route to the model, so these came through the relay.
    assert {request.key for request in model.requests} == {model.key}


async def test_the_kernel_holds_the_worker_in_a_container(server):
    await server.configure()
    op, remote = server.operator, bare_remote(server.repositories / "caged.git", {"serve.py": SERVES_ITSELF})
    await op.post("/projects", name="caged", repo=str(remote), min_docs=[])
    await op.post("/agents", name="neighbour", harness="command", command=["sh", "-c", "echo theirs > private; pwd"])
    neighbour = await op.until(await op.start("Work.", project="caged", agent="neighbour"), outcome="done")
    theirs = Path(neighbour["steps"][0]["brief"]) / "private"
    # Outside the cage the workers' user may do these, so only the cage stands in the way.
    server.inside("sandbox", "sh", "-ec", f"cat {theirs} /run/secrets/domo_nats_password; echo tools > /tmp/readme")
    server.inside("sandbox", "curl", "--fail", "http://door:9464/metrics", "http://127.0.0.1:9464/metrics")

    connect = """python3 -c 'import socket; socket.create_connection(("{}", {}), 5)'""".format
    allowed = {
        "read what the role names": "cat /tmp/readme",
        "commit": committing("work"),
        "compile": "echo 'int main() {}' > $TMPDIR/a.c && make $TMPDIR/a && $TMPDIR/a",
        "make a venv": "python -m venv --without-pip $TMPDIR/venv",
        "use git-lfs": "git lfs version",
        "run a server": "python3 serve.py",
        "use a process pool": "python3 -c 'import multiprocessing as m; m.Pool(2).map(abs, [-1, 1])'",
        "call the door": connect("door", 7807),
        "start a daemon": "setsid sleep 987 < /dev/null > /dev/null 2>&1 &",
    }
    denied = {
        "write outside": "echo x >> /tmp/readme",
        "read the sandbox's password": "cat /run/secrets/domo_nats_password",
        "read the sandbox's environment": "cat /proc/1/environ",
        "read another workspace": f"cat {theirs}",
        "find the neighbours' shared memory": "ls /dev/shm",
        "take /dev/shm over": "chmod 777 /dev/shm",
        "signal the sandbox": "kill -0 1",
        "call NATS": connect("nats", 4222),
        "read the door's metrics": connect("door", 9464),
        "read egress's metrics": connect("egress", 9464),
        "read the sandbox's metrics": connect("127.0.0.1", 9464),
    }
    impossible = {
        "push to the remote": f"git push {remote} HEAD:main",
        "push to origin": "git push origin HEAD:main",
        "push through the door": "git push $(echo $DOMO_DOOR | sed s,//,//x:$DOMO_TOKEN@,)/git/caged.git HEAD:main",
    }
    # Even a role that asks for all of it.
    await op.put("/roles/worker-external", read_paths=["/tmp", "/run", "/var/lib"], ports=[4222, 9464])
    outcomes = await attempt(op, "caged", allowed | denied | impossible, reason="confirm")
    await op.put("/roles/worker-external", read_paths=[], ports=[])

    assert {name: outcomes[name] for name in allowed} == dict.fromkeys(allowed, 0)
    for name in denied:
        assert "Permission denied" in str(outcomes[name]) or "not permitted" in str(outcomes[name]), name
    assert [name for name in impossible if not outcomes[name]] == []
    assert git(remote, "rev-list", "--count", "main") == "1"
    assert "sleep 987" not in server.inside("sandbox", "ps", "-eo", "args")
