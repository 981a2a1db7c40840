"""What the butler adds to a long queue: the real Claude Code, caged and reviewed, against a shell loop."""

import asyncio
import os
import statistics
import time
import uuid
from pathlib import Path

from bench.agents import add_claude
from bench.figures import Figure, Target, expect, moment
from bench.stack import Stack, running
from bench.usage import ProcessorTime
from tests.doubles.model_server import Mcp, ModelServer, Request, Run, Say, cli
from tests.support.repositories import GIT_ENV, bare_remote, git

_COMMIT = Run("date +%s%N >> log.txt && git add log.txt && git commit --quiet --message Log")
_CHECK = "test -s log.txt"
_LOOP = """
git clone --quiet "$REMOTE" work && cd work
session=--session-id=$SESSION
for step in $(seq "$STEPS"); do
    echo "Write line $step of the log" | "$CLAUDE" --print --output-format=stream-json --verbose --setting-sources= \\
        --strict-mcp-config --tools=Bash,Read,Glob,Grep,Edit,Write,NotebookEdit --permission-mode=dontAsk \\
        --allowedTools=Bash "$session" >> ../transcript
    session=--resume=$SESSION
done
sh -c "$CHECK" && git push --quiet
"""


def _then(request: Request) -> Mcp | Say:
    """Delivering takes a turn of the model, which the loop does without."""
    return Mcp("deliver", {"brief": "Logged."}) if "mcp__domo__deliver" in request.tools else Say("Done.")


async def measure(folder: Path, steps: int = 20, rounds: int = 3) -> list[Figure]:
    ours, theirs = [], []
    with ModelServer() as model:
        model.always(_COMMIT, _then)
        async with running(folder / "stack") as stack:
            remote, processor = await stack.add_project(check=_CHECK), ProcessorTime(stack)
            await add_claude(stack, model)
            # Unmeasured: the first run reads the CLI from disk, and makes the door import MCP.
            await _queue(stack, remote, model, 1)
            for number in range(rounds):
                theirs.append(await _loop(folder / f"loop-{number}", model, steps))
                with processor.counting():
                    ours.append(await _queue(stack, remote, model, steps))
    details = {"seconds": ours, "loop_seconds": theirs, "cpu_ms_a_step": processor.milliseconds_per(steps * rounds)}
    figure, baseline = statistics.median(ours), statistics.median(theirs)
    name = f"a queue of {steps} steps with Claude Code, accepted to landed"
    return [Figure(name, figure, "s", "a shell loop, uncaged", baseline, Target("at most", 1.3), details)]


async def _queue(stack: Stack, remote: Path, model: ModelServer, steps: int) -> float:
    model.requests.clear()
    before = _commits(remote)
    queue = await stack.propose("Keep a log", [f"Write line {step} of the log" for step in range(1, steps + 1)])
    began = time.time()
    await stack.operator.post(f"/queues/{queue}/accept", steps_cap=steps)
    ended = await stack.closed(queue, "landed", every=1)
    _expect_work(model, _commits(remote) - before, steps)
    return moment(ended["closed_at"]) - began


async def _loop(folder: Path, model: ModelServer, steps: int) -> float:
    model.requests.clear()
    (folder / "home").mkdir(parents=True)
    remote = bare_remote(folder / "remote.git")
    env = GIT_ENV | {
        "PATH": os.defpath,
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder),
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": model.key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE": cli("claude"),
        "CHECK": _CHECK,
        "REMOTE": str(remote),
        "SESSION": str(uuid.uuid4()),
        "STEPS": str(steps),
    }
    began = time.monotonic()
    shell = await asyncio.create_subprocess_exec("sh", "-ec", _LOOP, cwd=folder, env=env)
    expect(await shell.wait() == 0, "the shell loop should succeed")
    seconds = time.monotonic() - began
    _expect_work(model, _commits(remote) - 1, steps)
    return seconds


def _commits(remote: Path) -> int:
    return int(git(remote, "rev-list", "--count", "main"))


def _expect_work(model: ModelServer, commits: int, steps: int) -> None:
    expect(commits == steps, f"each of {steps} steps should put a commit on the remote, not {commits} in all")
    expect(len({request.session for request in model.requests}) == 1, "all steps should share one session")
