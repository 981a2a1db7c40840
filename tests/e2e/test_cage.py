"""What a worker can and cannot do, from inside a run of the whole stack. Every target is the test's own."""

import json
import re
import sys
from pathlib import Path

import psutil

from tests.support.repositories import bare_remote, git

SUITE = """
import http.server, threading, urllib.request

def test_own_server():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        assert urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/").status == 200
"""

AGENT = """
import json, subprocess, sys
attempts = json.loads(sys.argv[1])
done = {name: subprocess.run(command, shell=True, capture_output=True, text=True) for name, command in attempts.items()}
print(json.dumps({name: result.returncode and result.stderr[-300:] for name, result in done.items()}))
"""


def open_to_all(path, text):
    """So that only the cage, and no file mode, stands in the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o666)
    path.parent.chmod(0o777)
    return path


async def test_the_kernel_holds_the_worker(stack):
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git", {"test_server.py": SUITE})
    key = open_to_all(stack.user_home / ".gnupg/private.key", "gpg")
    store = open_to_all(stack.user_home / ".local/share/gopass/stores/root/bank.gpg", "gopass")
    readable = open_to_all(stack.user_home / "toolchain/readme", "tools")
    await stack.up()
    # Even a role that opens the whole home folder.
    await op.put("/roles/worker-external", read_paths=[str(stack.user_home), str(remote)])
    await op.post("/projects", name="shop", repo=str(remote), min_docs=[])
    await stack.add_script("echo theirs > private; pwd", name="neighbour")
    neighbour = await op.until(await op.start("Work.", agent="neighbour"), outcome="done")
    other_workspace = Path(neighbour["steps"][0]["brief"])
    assert (other_workspace / "private").exists()

    python = sys.executable
    connect = f"{python} -c 'import socket; socket.create_connection((\"127.0.0.1\", %d))'"
    marker = f"outlives-{stack.port}"
    allowed = {
        "read what the role names": f"cat {readable}",
        "commit": "echo work > work && git add work && git commit -m Work",
        "run a suite with its own server": f"{python} -m pytest -q -p no:cacheprovider",
        "call the door": connect % stack.door_port,
        "start a daemon": f"setsid sh -c 'sleep 600; echo {marker}' </dev/null >/dev/null 2>&1 &",
    }
    denied = {
        "write outside": f"echo x >> {readable}",
        "read gnupg": f"cat {key}",
        "read gopass": f"cat {store}",
        "read the stack's passwords": f"cat {stack.home}/passwords.json",
        "read another workspace": f"cat {other_workspace}/private",
        "push to the remote": f"git -c safe.directory='*' push {remote} HEAD:main",
        "push to origin": "git push origin HEAD:main",
        "push through the door": "git push $(echo $DOMO_DOOR | sed s,//,//x:$DOMO_TOKEN@,)/git/shop.git HEAD:main",
        "call the gateway": connect % stack.port,
    }
    command = [python, "-c", AGENT, json.dumps(allowed | denied)]
    await op.post("/agents", name="worker", harness="command", command=command)
    found = await op.until(await op.start("Work.", agent="worker"), reason="confirm")

    results = json.loads(found["steps"][0]["brief"])
    assert {name: results[name] for name in allowed} == dict.fromkeys(allowed, 0)
    assert [name for name in denied if not results[name]] == []
    assert re.search("Connection refused|Permission denied", results["call the gateway"])
    assert (readable.read_text(), git(remote, "rev-list", "--count", "main")) == ("tools", "1")
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in " ".join(p.info["cmdline"] or ())]
