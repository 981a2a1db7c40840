import pytest
from pydantic import ValidationError

from domo_contracts.projects import ProjectChange
from domo_runtime.supplied import secrets_in
from tests.repositories.stories import begin, land, sent_back
from tests.support.repositories import commit, git
from tests.support.waiting import eventually

KEY = "sk-live-4f9a8b7c6d"
ENV = f"PORT=8000\nAPI_KEY='{KEY}'\nDEV_TOKEN=well-known\nPOSTGRES_PASSWORD=postgres\n"


def test_what_is_secret_in_a_file():
    text = (
        "NODE_ENV=development\nPYTHONPATH=/usr/lib/python3/site/packages\nexport DB_PASSWORD=hunter2hunter2!\n"
        'URL=postgres://app:pa55-w0rd@db/app\n{"apiKey": "two words"}\nPIN_KEY=123\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n'
    )
    pieces = {"hunter2hunter2!", "pa55-w0rd", "two words", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"}
    assert secrets_in(text) == {text.strip(), *pieces}
    for line, secret in [
        (f"TWILIO_AUTH={'9F' * 16}", "9F" * 16),
        (f"SIGNER=0x{'4c' * 32}", "4c" * 32),
        ("DB_PASSWORD=ab,cd9!Efgh22", "ab,cd9!Efgh22"),
        ("export KEY_PASSPHRASE=red fox jumps high  # Of the key.", "red fox jumps high"),
    ]:
        text = f"PORT=8000\r\n{line}\r\nAPI_KEY= # Fill this in.\r\n"
        assert secrets_in(text) == {text.strip(), secret}


def test_a_path_is_taken_as_typed_or_refused():
    assert ProjectChange(files={" ./config//.env ": "a"}).files == {"config/.env": "a"}
    for paths in ("/etc/x", "~/x", "../x", "a/../../x", "a/", ".", ".git/config", "a/.GIT/x", "*", "x|./x", "x|x/y"):
        with pytest.raises(ValidationError):
            ProjectChange(files=dict.fromkeys(paths.split("|"), "a"))


@pytest.mark.slow
async def test_a_supplied_file_never_lands(world, remote_agent):
    op, agent = world.operator, await remote_agent("ada")
    remote = await world.add_project(files={".env.example": "DEV_TOKEN=well-known\n"}, merge="squash")
    assert "no secret 'env'" in (await op.refused("PATCH", "/projects/shop", files={".env": "env"}))["detail"]
    await op.put("/secrets/env", value=ENV)
    assert (await op.patch("/projects/shop", files={"app/.env": "env"}))["files"] == {"app/.env": "env"}
    queue = await begin(world, agent)

    async def refused_push():
        said = await agent.git("push", fails=True)
        await agent.git("reset", "--hard", "origin/main")
        assert "rewrite the history" in said
        assert KEY not in said
        return said

    first = commit(agent.folder, {"app/.env": "Anything."})
    await agent.git("rm", "app/.env")
    commit(agent.folder, {})
    assert f"Commit {first[:12]} holds `app/.env`" in await refused_push()
    commit(agent.folder, {"tea": "green"}, f"Use {KEY}")
    assert "The message of commit" in await refused_push()
    await agent.git("switch", "--create", "side")
    commit(agent.folder, {"side": "dish"})
    await agent.git("switch", "-")
    await agent.git("merge", "--no-ff", "--no-commit", "side")
    merge = commit(agent.folder, {"copy": "x" * (2**20 - 5) + KEY})
    assert f"`copy` in commit {merge[:12]} holds content of `app/.env`" in await refused_push()

    # While the vault is locked the push is taken, and the landing waits.
    await world.restart("vault")
    await agent.push({"settings.py": f"key = '{KEY}'\r\n"})
    await agent.post("/deliver", brief="Did it.")
    await op.until(queue, reason="vault_locked")
    await op.log_in()
    await eventually(agent.free)
    await agent.book_next()
    assert "`settings.py` in commit" in await sent_back(world, agent, queue)

    await agent.git("reset", "--hard", "origin/main")
    commit(agent.folder, {"README": "Set PORT=8000 and DEV_TOKEN=well-known."})
    await agent.git("push", "--force")
    await land(world, agent, queue, brief=f"It reads {KEY}.")
    assert "Set PORT" in git(remote, "show", "main:README")
    assert KEY not in git(remote, "log", "--patch", "main")


async def test_a_plain_word_in_a_supplied_file_stays_in_a_workers_documents(world, sandbox):
    op = world.operator
    await world.add_project()
    await op.post("/agents", name="claude", harness="claude")
    await op.put("/secrets/env", value=ENV)
    await op.patch("/projects/shop", files={".env": "env"})
    await op.start("Work")
    door = (await sandbox.turn()).door
    await door.put("/documents/plan", text=f"Start postgres with {KEY}.")
    assert (await door.get("/documents/plan"))["text"] == "Start postgres with [redacted]."
