"""The sample project: a tiny repository with a real check, and a scripted agent that needs no model and no key."""

import shutil
from pathlib import Path

from domo_runtime.git import Git
from domo_runtime.scratch import scratch_in

PROJECT = "greeter"
BASE = "main"
CHECK = "sh check.sh"
AGENT = "scripted-agent"
AGENT_COMMAND = ("sh", "scripted-agent.sh")
"""The script is a file of the repository, so every worker can read it."""
TITLE = "Teach the greeter to say goodbye"
STEPS = ("Add a --bye option, with a test", "Describe --bye in the README")
AGORA_AGENTS = {f"scripted-{part}": ("sh", str(Path(__file__).with_name("agora-agent.sh")), part) for part in "ab"}
"""Their script holds the plans, so it is no file of the repository, which the auditors get."""
AGORA_TASK = "Greet each name that is given to greet.sh, on a line of its own"


async def remote_in(folder: Path) -> Path:
    """The path of the sample's bare repository in this folder. If it is not there, it is made, whole or not at all."""
    remote = folder / f"{PROJECT}.git"
    if remote.exists():
        return remote
    folder.mkdir(exist_ok=True)
    with scratch_in(folder) as scratch:
        draft = shutil.copytree(Path(__file__).parent / "repository", Path(scratch, "draft"))
        git = Git(draft, {"user.name": "Maggiordomo", "user.email": "maggiordomo@localhost"})
        await git("init", f"--initial-branch={BASE}")
        await git("add", ".")
        await git("commit", "--message=Greet people")
        await git("clone", "--bare", ".", "../bare")
        if not remote.exists():  # Another call may have come first.
            Path(scratch, "bare").rename(remote)
    return remote
