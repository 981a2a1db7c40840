import asyncio
import subprocess

import httpx

from tests.bookings.free_agents import expire
from tests.repositories.stories import clone_of, publish
from tests.support.repositories import GIT_ENV, commit, git
from tests.support.waiting import eventually
from tests.train.test_server import packet


async def test_a_free_agent_sees_the_current_base_and_writes_its_booked_branch_alone(world, remote_agent):
    remote, agent = await world.add_project(), await remote_agent("ada")
    queue, other = [await world.operator.start("Work", role="free") for _ in range(2)]
    booking, branch = await agent.book_next(), f"domo/{queue}"
    start = (await agent.git("ls-remote", agent.git_url())).split()[0]
    tip = publish(remote, {"news": "Since."})
    await agent.clone(booking)
    listed = (await agent.git("ls-remote", "origin")).splitlines()
    assert listed == [f"{tip}\tHEAD", f"{start}\trefs/heads/{branch}", f"{tip}\trefs/heads/main"]

    await agent.git("merge", "origin/main")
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


async def test_a_first_push_is_small_and_needs_no_fetch_when_the_base_has_moved(world, remote_agent):
    remote, agent = await world.add_project(), await remote_agent("ada")
    await world.operator.start("Work", role="free")
    await agent.clone(await agent.book_next())
    # A step that changes nothing delivers the commit at which the branch began.
    await agent.git("push")
    assert (await agent.post("/deliver", brief="Fine.", commit=await agent.git("rev-parse", "HEAD")))["state"] == "done"

    for number, options in enumerate(([], ["--force-with-lease"])):
        await world.operator.start("Work", role="free")
        branch = (await agent.book_next())["branch"]
        await agent.git("fetch")
        await agent.git("switch", branch)
        publish(remote, {"news": str(number)})
        head = commit(agent.folder, {"tea": "green"})
        await agent.git("push", *options)
        assert (await agent.post("/deliver", brief="Did it.", commit=head))["state"] == "done"

    # This branch was never fetched, so only the base's earlier tips tell git what to leave out.
    await world.operator.start("Work", role="free")
    branch = (await agent.book_next())["branch"]
    await agent.git("switch", "--create", branch, "origin/main")
    commit(agent.folder, {"tea": "black"})
    pushing = ["git", "push", "--progress", "origin", branch]
    said = await asyncio.to_thread(subprocess.run, pushing, cwd=agent.folder, env=GIT_ENV, capture_output=True)
    assert (said.returncode, b"Total 3 " in said.stderr) == (0, True), said.stderr

    dropped = git(remote, "rev-parse", "main")
    git(clone_of(remote), "push", "--force", "origin", "main~:main")
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        refs = (await http.get(f"{agent.git_url()}/info/refs?service=git-receive-pack")).text
    assert (".have" in refs, dropped in refs) == (True, False)
