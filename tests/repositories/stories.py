"""A free agent's way through a queue, and repositories with submodules and large files."""

import hashlib

from tests.support.repositories import commit, git
from tests.support.waiting import eventually

TOKEN = "tok-3n$'x"
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def clone_of(remote):
    return remote.with_name(f"{remote.name}.clone")


def publish(remote, files=None):
    made = commit(clone_of(remote), files or {})
    git(clone_of(remote), "push", "--quiet", "origin", "main")
    return made


def link(folder, path, url, pinned):
    """Stages a submodule, without cloning it."""
    (folder / path).mkdir(parents=True, exist_ok=True)
    for key, value in (("path", path), ("url", url)):
        git(folder, "config", "--file", ".gitmodules", f"submodule.{path}.{key}", value)
    git(folder, "update-index", "--add", "--cacheinfo", f"160000,{pinned},{path}")


def pointer(content):
    oid = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"


def stored(repository, content):
    """Where Git LFS keeps that."""
    oid = hashlib.sha256(content).hexdigest()
    return repository / "lfs/objects" / oid[:2] / oid[2:4] / oid


def store(repository, content):
    """Returns the pointer."""
    stored(repository, content).parent.mkdir(parents=True, exist_ok=True)
    stored(repository, content).write_bytes(content)
    return pointer(content)


async def add_project(world, repo, **fields):
    if str(repo).startswith("https:"):
        await world.operator.put("/secrets/forge", value=TOKEN)
        fields["credential"] = "forge"
    return await world.operator.post("/projects", name="shop", repo=str(repo), min_docs=[], **fields)


async def begin(world, agent):
    """A new queue, booked and cloned."""
    queue = await world.operator.start("Work", role="free", cap=20)
    await agent.clone(await agent.book_next())
    return queue


async def sent_back(world, agent, queue):
    """Delivers, books the step with which the train sends the work back, and returns its text."""
    step = (await agent.post("/deliver", brief="Did it."))["step"]

    async def repair():
        steps = (await world.operator.queue(queue))["steps"]
        return steps[-1]["id"] != step and steps[-1]["prompt"]

    prompt = await eventually(repair, within=60)
    await agent.book_next()
    return prompt


async def land(world, agent, queue, brief="Did it."):
    await agent.post("/deliver", brief=brief)
    await world.operator.until(queue, reason="confirm")
    await world.operator.post(f"/queues/{queue}/land")
    return await world.operator.until(queue, outcome="landed")
