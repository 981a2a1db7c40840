"""Backup and restore around `domo up`, with the real CLIs."""

import asyncio
import shutil
import zipfile

import pytest

from domo_sandbox.cage.policy import worker_ids
from tests.backups.volumes import Volumes, domo
from tests.doubles.model_server import Run, Say
from tests.e2e.conftest import model, stack  # noqa: F401
from tests.support.operator import PASSPHRASE
from tests.support.repositories import bare_remote, git

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def in_thread(*args, **options):
    return asyncio.to_thread(domo, *args, **options)


@pytest.mark.exhaustive
async def test_paused_queues_resume_their_sessions_after_a_restore_in_place_and_after_a_move(
    stack,  # noqa: F811
    model,  # noqa: F811
    wiring,
    hooks,
):
    harnesses, op, file = ("claude", "codex"), stack.operator, stack.folder / "monday.domo"
    deliver = "domo-door deliver --brief Done."
    leave = "echo $ANTHROPIC_API_KEY$OPENAI_API_KEY | tee ~/key; echo kept > stray-$$; git add .; git commit -qm Work"
    model.when("First", Run(leave), Run(deliver), Say("The password is swordfish."))
    model.when("Second", Run(deliver))
    model.when("Third", Run(f"git fetch -q origin && git fsck && test -s ~/key && touch ~/key && {deliver}"))
    await stack.up()
    queues, remotes = {}, {}
    for harness in harnesses:
        remotes[harness] = bare_remote(stack.folder / f"{harness}.git")
        await stack.add_agent(harness, model)
        await op.post("/projects", name=harness, repo=str(remotes[harness]), check="true", landing="auto", min_docs=[])
        queues[harness] = await op.start("First.", "Second.", "Third.", cap=1, project=harness, agent=harness)
    await op.post("/sample")
    sessions = [(await op.until(queue, reason="step_cap"))["session_id"] for queue in queues.values()]
    await op.put("/notifications/phone", url=hooks.url("phone"))

    async def resumes(cap, prompt, **wanted):
        await stack.up(unattended=False)
        assert (await op.get("/vault"))["state"] == "locked"
        await op.log_in()
        for queue in queues.values():
            await op.post(f"/queues/{queue}/accept", steps_cap=cap)
        assert [(await op.until(queue, **wanted))["session_id"] for queue in queues.values()] == sessions
        for session in sessions:
            request = next(each for each in model.requests if each.session == session and prompt in each.prompt)
            assert ("The password is swordfish." in request, request.key) == (True, model.key)

    assert "`domo up` is running" in await in_thread("backup", file, "--home", stack.home, code=1)
    assert await stack.down() == 0
    sessions_in_clear = [path.read_text() for path in stack.home.glob("sandbox/work/*/home/.*/**/*.jsonl")]
    assert sum("swordfish" in text for text in sessions_in_clear) >= 2
    await in_thread("backup", file, "--home", stack.home)
    key = model.key.encode()
    with zipfile.ZipFile(file) as parts:
        assert not any(text in parts.read(name) for name in parts.namelist() for text in (b"swordfish", key))
    assert "overwrites nothing" in await in_thread("restore", file, "--home", stack.home, stdin=PASSPHRASE, code=1)

    shutil.rmtree(stack.home)
    assert "does not open" in await in_thread("restore", file, "--home", stack.home, stdin="a guess", code=1)
    assert not stack.home.exists()
    await in_thread("restore", file, "--home", stack.home, stdin=f"\ufeff{PASSPHRASE} \r\n")
    await resumes(2, "Second", reason="step_cap", steps_used=2)

    # To Compose's volumes, and from there to a home at another path.
    assert await stack.down() == 0
    volumes = Volumes(stack.folder / "volumes", wiring, wiring.admin_url)
    unattended = {"DOMO_PASSPHRASE_FILE": str(stack.passphrase_file)}
    await in_thread("backup", stack.folder / "tuesday", "--home", stack.home)
    await in_thread("restore", stack.folder / "tuesday", "--volumes", env=volumes.env | unattended)
    await in_thread("backup", stack.folder / "wednesday", "--volumes", env=volumes.env)
    shutil.rmtree(stack.home)  # The volumes stay, as an old home often does, and the cage is closed to them.
    stack.home = stack.user_home / "another place"
    await in_thread("restore", stack.folder / "wednesday", "--home", stack.home, env=unattended)
    assert {path.stat().st_uid for path in stack.home.glob("sandbox/work/*/home/key")} == {worker_ids()[0]}
    await resumes(3, "Third", outcome="landed")
    assert [git(remote, "log", "-1", "--format=%s", "main") for remote in remotes.values()] == ["Work", "Work"]
    assert (await op.get("/projects/greeter"))["repo"] == str(stack.home / "train/sample/greeter.git")
    told = len(hooks.got["phone"])
    await op.post("/notifications/phone/test")
    assert len(hooks.got["phone"]) > told
