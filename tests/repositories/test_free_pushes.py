import asyncio
import subprocess

import httpx

from tests.bookings.free_agents import expire
from tests.repositories.stories import publish
from tests.support.repositories import GIT_ENV, commit, git
from tests.support.waiting import eventually
from tests.train.test_server import packet


async def test_a_free_agent_sees_the_current_base_and_writes_its_booked_branch_alone(world, remote_agent):
    remote, agent = await world.add_project(), await remote_agent("ada")
    queue, other = [await world.operator.start("Work", role="free") for _ in range(2)]
    booking, branch = await agent.book_next(), f"domo/{queue}"
    await agent.git("ls-remote", agent.git_url())
    tip = publish(remote, {"news": "Since."})
    await agent.clone(booking)
    listed = (await agent.git("ls-remote", "origin")).splitlines()
    assert listed == [f"{tip}\t{ref}" for ref in ("HEAD", f"refs/heads/{branch}", "refs/heads/main")]

    head = await agent.push({"tea": "green"})
    stored = (await world.services["train"].repositories.of(1)).folder
    assert git(stored, "rev-parse", f"refs/queues/{queue}") == head
    late = commit(agent.folder, {"tea": "black"})
    git(agent.folder, "tag", "v1")
    before = git(stored, "for-each-ref"), git(stored, "count-objects", "-v")
    for refspecs, why in [
        ("HEAD:main", f"Only the train moves main. Push only what you have booked: {branch}."),
        (f"HEAD:refs/heads/domo/{other}", f"You hold no booking for domo/{other}"),
        (f"HEAD:refs/queues/{queue}", "Tags and other branches are not taken"),
        (f"{branch} v1", "Tags and other branches are not taken"),
        (f":{branch}", "cannot be deleted"),
    ]:
        assert why in await agent.git("push", "origin", *refspecs.split(), fails=True)

    packing = {"cwd": agent.folder, "env": GIT_ENV, "input": f"{late}\n^{head}\n".encode()}
    pack = await asyncio.to_thread(subprocess.check_output, ["git", "pack-objects", "--revs", "--stdout"], **packing)

    async def outlasting_the_booking():
        yield packet(f"{head} {late} refs/heads/{branch}\0report-status") + b"0000" + pack[:20]
        await eventually(lambda: list(stored.glob("scratch-*")))
        await expire(world, booking)
        yield pack[20:]

    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        reply = await http.post(f"{agent.git_url()}/git-receive-pack", content=outlasting_the_booking())
    assert f"ng refs/heads/{branch} You hold no booking for {branch}: it has expired" in reply.text
    assert "it has expired" in await agent.git("push", "origin", branch, fails=True)
    assert branch not in await agent.git("ls-remote", "origin")
    assert (git(stored, "for-each-ref"), git(stored, "count-objects", "-v")) == before

    # Whoever books it next goes on from what was pushed, with a shallow clone too.
    heir = await remote_agent("heir")
    await heir.book_next()
    await heir.git("clone", "--depth=1", "--branch", branch, heir.git_url(), ".")
    assert await heir.git("rev-parse", "HEAD") == head
    newest = await heir.push({f"leaf-{number}": str(number) for number in range(150)})
    assert git(stored, "rev-parse", f"refs/queues/{queue}") == newest
    git(stored, "fsck", "--no-dangling")
