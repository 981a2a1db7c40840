"""Bad input names its cause, and the work goes on once it is mended."""

import signal
import socket

import pytest

from tests.doubles.model_server import Run, cli
from tests.support.processes import alive
from tests.support.repositories import bare_remote, git


@pytest.mark.slow
async def test_each_mishap_names_its_cause_and_loses_nothing(stack, model):
    op, remote = stack.operator, bare_remote(stack.folder / "shop.git")
    model.always(Run("env; cp prepared made && git add made && git commit -m Made && domo-door deliver --brief Made."))
    await stack.up()

    git(stack.folder, "init", "--bare", "empty.git")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        repositories = {
            str(stack.folder / "empty.git"): "empty",
            str(stack.folder / "nowhere"): "nowhere",
            f"http://127.0.0.1:{silent.getsockname()[1]}/shop.git": "connect",
        }
        for repo, cause in repositories.items():
            refusal = await op.refused("POST", "/projects", name="shop", repo=repo)
            assert (refusal["code"], cause in refusal["detail"]) == ("repository_unusable", True), refusal

    await op.post("/projects", name="shop", repo=str(remote), setup="echo No yeast >&2; exit 7", min_docs=[])
    await stack.add_agent("claude", model, key="sk-a-wrong-key")
    queue = await op.start("Make it.", cap=1)

    async def held(reason, *causes):
        found = await op.until(queue, reason=reason)
        (item,) = await op.items("/inbox")
        assert all(cause in item["detail"] for cause in causes), item
        assert found["steps_used"] == 0

    await held("failed", "setup", "7", "No yeast")
    await op.patch("/projects/shop", setup="echo dough > prepared")
    await op.patch("/agents/claude", command=["claude-that-is-not-installed"])
    await op.post(f"/queues/{queue}/resume")
    await held("failed", "claude-that-is-not-installed")
    await op.patch("/agents/claude", command=[cli("claude")])
    await op.post(f"/queues/{queue}/resume")
    await held("sign_in", "ANTHROPIC_API_KEY")
    await op.post(f"/queues/{queue}/pause")  # Or the new key would let it go on at once.
    await op.put("/secrets/key", value=f"{model.key}\r\n")

    await stack.down()
    await stack.up(unattended=False)
    await op.post(f"/queues/{queue}/resume")
    await held("vault_locked", "unlock")
    assert (await op.refused("POST", "/session", passphrase="not the one"))["code"] == "wrong_passphrase"
    await op.log_in()

    assert "unchecked" in (await op.until(queue, reason="confirm"))["holds"][0]["detail"]
    await op.post(f"/queues/{queue}/land")
    assert (await op.until(queue, outcome="landed"))["steps_used"] == 1
    assert git(remote, "show", "main:made") == "dough"
    transcript = "".join(entry["text"] for entry in await op.transcript(queue))
    assert "DOMO_TOKEN=[redacted]" in transcript
    assert model.key not in transcript + stack.log.read_text()


async def test_a_port_in_use_is_named(stack):
    with socket.create_server(("127.0.0.1", stack.door_port)):
        await stack.launch()
        assert await stack.process.wait() == 1
    assert f"Port {stack.door_port} is in use" in stack.log.read_text()


@pytest.mark.slow
async def test_up_stops_all_that_it_started_and_a_wrong_passphrase_file_is_named(stack):
    await stack.up()
    first, started = stack.process, stack.processes()
    await stack.launch()
    assert await stack.process.wait() == 1
    assert "Another `domo up` is running" in stack.log.read_text()

    stack.process = first
    assert await stack.down(signal.SIGINT) == 0
    assert alive(started) == []

    stack.passphrase_file.write_text("not the one")
    await stack.launch()
    assert await stack.process.wait() == 1
    assert str(stack.passphrase_file) in stack.log.read_text()
    assert list((stack.home / "run").iterdir()) == []
