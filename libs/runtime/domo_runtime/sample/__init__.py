"""The sample project: a tiny repository with a real check, and a scripted agent that needs no model and no key."""

import shutil
from pathlib import Path

from domo_runtime.git import Git

PROJECT = "greeter"
BASE = "main"
CHECK = "sh check.sh"
AGENT = "scripted-agent"
AGENT_COMMAND = ("sh", "scripted-agent.sh")
"""The script is a file of the repository, so every worker can read it."""
TITLE = "Teach the greeter to say goodbye"
STEPS = ("Add a --bye option, with a test", "Describe --bye in the README")


async def create_remote(folder: Path) -> Path:
    """Make the sample's bare repository in this folder, and return its path."""
    remote, draft = folder / f"{PROJECT}.git", folder / f"{PROJECT}.draft"
    shutil.copytree(Path(__file__).parent / "repository", draft)
    git = Git(draft, {"user.name": "Maggiordomo", "user.email": "maggiordomo@localhost"})
    await git("init", f"--initial-branch={BASE}")
    await git("add", ".")
    await git("commit", "--message=Greet people")
    await git("clone", "--bare", ".", str(remote))
    shutil.rmtree(draft)
    return remote
