import asyncio
import hashlib
import os

import httpx
import pytest

from domo_contracts import limits
from domo_train.remotes.connection import Connection
from tests.repositories.stories import LFS, add_project, begin, land, pointer, publish, sent_back, store, stored
from tests.support.repositories import checkout, commit, git

OLD, NEW = b"An old picture.", b"A new picture." * 1000


async def batch(agent, operation, content, size=None, **fields):
    objects = [{"oid": hashlib.sha256(content).hexdigest(), "size": size or len(content)}]
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        body = {"operation": operation, "objects": objects, **fields}
        answer = (await http.post(f"{agent.git_url()}/info/lfs/objects/batch", json=body)).json()
    return answer["objects"][0] if "objects" in answer else answer


@pytest.mark.slow
async def test_large_files_pass_through_the_door_and_reach_a_server_before_the_base_moves(
    world, remote_agent, https, remote
):
    op, agent, rival = world.operator, await remote_agent("ada"), await remote_agent("rival")
    base = publish(remote, {**LFS, "old.bin": store(remote, OLD)})
    await add_project(world, f"{https.url}/shop.git")
    queue = await begin(world, agent)
    await agent.git("lfs", "install", "--local")
    await agent.git("lfs", "pull")
    assert (agent.folder / "old.bin").read_bytes() == OLD

    commit(agent.folder, {"new.bin": NEW})
    assert "Only the train moves main" in await agent.git("push", "origin", "HEAD:main", fails=True)
    await agent.git("push")
    assert "actions" in await batch(agent, "download", NEW)
    assert (await batch(rival, "download", NEW))["error"]["code"] == 404
    assert "Book a step" in (await batch(rival, "upload", NEW))["message"]
    assert "2 GiB" in (await batch(agent, "upload", b"huge", limits.LFS_FILE_BYTES + 1))["error"]["message"]
    upload = (await batch(agent, "upload", b"promised"))["actions"]["upload"]
    assert (await agent.http.put(upload["href"], content=b"supplied")).status_code == 422

    commit(agent.folder, {"lost.bin": pointer(b"Never sent.")})
    await agent.git("push", "--no-verify")
    assert "`lost.bin` is a Git LFS pointer to a file that neither" in await sent_back(world, agent, queue)
    await agent.git("reset", "--hard", "HEAD~")
    commit(agent.folder, {".lfsconfig": f"[lfs]\nurl = {https.url}/elsewhere.git/info/lfs\n"})
    await agent.git("push", "--force", "--no-verify")

    https.takes_large_files = False
    await agent.post("/deliver", brief="Did it.")
    await op.until(queue, reason="confirm")
    await op.post(f"/queues/{queue}/land")
    assert "does not take the Git LFS files" in (await op.until(queue, reason="failed"))["holds"][0]["detail"]
    assert git(remote, "rev-parse", "main") == base
    https.takes_large_files = True
    await op.until(queue, outcome="landed")
    assert stored(remote, NEW).read_bytes() == NEW
    assert "actions" in await batch(rival, "download", NEW)


@pytest.mark.slow
async def test_a_checkout_on_this_machine_gets_the_real_files(world, remote_agent):
    folder, agent = checkout(world.folder / "shop", LFS), await remote_agent("ada")
    git(folder, "lfs", "install", "--local")
    commit(folder, {"old.bin": OLD})
    os.utime(folder / "old.bin", (1, 1))  # So that git has to read it to know that it is unchanged.
    await add_project(world, folder)
    queue = await begin(world, agent)
    await agent.git("lfs", "install", "--local")
    await agent.git("lfs", "pull")
    assert (agent.folder / "old.bin").read_bytes() == OLD
    await agent.push({"new.bin": NEW})
    await land(world, agent, queue)
    assert (folder / "new.bin").read_bytes() == stored(folder / ".git", NEW).read_bytes() == NEW
    assert git(folder, "status", "--porcelain") == ""


async def test_requests_share_a_download_and_get_links_to_the_public_address(world, remote_agent, remote, monkeypatch):
    publish(remote, {**LFS, "old.bin": store(remote, OLD)})
    await add_project(world, remote)
    await world.restart("door", door_url="https://door.test")
    agent, downloads, fetch = await remote_agent("ada"), [], Connection.fetch_large_files
    await begin(world, agent)

    async def counted(connection, pointers, into):
        downloads.append(pointers)
        await fetch(connection, pointers, into)

    monkeypatch.setattr(Connection, "fetch_large_files", counted)
    answers = await asyncio.gather(*(batch(agent, "download", OLD) for _ in range(4)))
    assert len(downloads) == 1
    assert all(each["actions"]["download"]["href"].startswith("https://door.test/git/shop.git/") for each in answers)

    monkeypatch.setattr(limits, "LFS_QUEUE_BYTES", 10)
    assert "leave it to another queue" in (await batch(agent, "upload", NEW))["error"]["message"]
