import gzip
import hashlib
import os
import struct
import zlib

import httpx
import pytest

from domo_cli.stack.ports import free_port
from domo_contracts.calls import ENGINE
from domo_contracts.repositories import INSPECT_COMMIT, CommitQuery, queue_ref
from domo_runtime.listener import listening
from domo_train.serving.server import GitServer
from tests.support.repositories import commit, git
from tests.support.servers import bus_as
from tests.train.shop import push_from_outside


def packet(line):
    return f"{len(line) + 5:04x}{line}\n".encode()


@pytest.mark.slow
async def test_a_ticket_reads_only_what_its_refs_reach(shop, remote):
    await shop.open(remote, check=None)
    (other,) = await shop.work({"private": "to the other queue"})
    order = await shop.begin()
    url, base = shop.url(order), git(remote, "rev-parse", "main")
    assert (
        await shop.git(remote, "-c", "protocol.version=2", "ls-remote", url) == f"{base}\tHEAD\n{base}\trefs/heads/main"
    )

    async with httpx.AsyncClient(trust_env=False, verify=False) as http:

        async def fetch(first, *lines):
            body = b"".join(map(packet, (f"want {first}", *lines))) + b"0000" + packet("done")
            headers = {"Content-Encoding": "gzip", "Git-Protocol": "version=2"}
            return await http.post(f"{url}/git-upload-pack", content=gzip.compress(body), headers=headers)

        assert (await fetch(base)).content.startswith(packet("NAK") + b"PACK")
        hidden = git(shop.workspace(other), "rev-parse", "HEAD", "HEAD^{tree}", "HEAD:private").split()
        assert [(await fetch(name)).status_code for name in hidden] == [403] * 3
        deepened = await fetch(base, f"shallow {hidden[0]}", "deepen 2147483647")
        assert deepened.content.endswith((await fetch(base)).content)
        claimed = packet(f"want {base} multi_ack_detailed thin-pack") + b"0000" + packet(f"have {hidden[0]}") + b"0000"
        assert (await http.post(f"{url}/git-upload-pack", content=claimed)).content == packet("NAK")
        assert (await http.post(f"{url}/git-upload-pack", content=b"0003")).status_code == 422

        refs = f"{url}/info/refs?service=git-upload-pack"
        for reply in (await http.get(refs.replace(f"git:{order.ticket}@", "")), await http.get(refs, auth=("a", "b"))):
            assert (reply.status_code, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert (await http.get(refs.replace("shop.git", "other.git"))).status_code == 404
        assert (await http.get(f"{url}/HEAD")).status_code == 404
        assert (await http.post(f"{url}/git-receive-pack", content=b"0000")).status_code == 403


async def test_a_ticket_pushes_only_sound_commits_to_its_own_ref(shop, remote, tmp_path):
    project = await shop.open(remote)
    order = await shop.begin()
    queue, train = order.checkout.queue, shop.world.services["train"]
    folder, ref, url = shop.workspace(queue), queue_ref(queue), shop.url(await shop.deliver(order))
    (folder / "large").write_bytes(os.urandom(3 * 2**20))
    first = commit(folder, {"docs/caffè.md": "text"})

    port = free_port()
    small = GitServer(train, pack_bytes=2**20)
    async with listening(small.app, "127.0.0.1", port, "a test"):
        with pytest.raises(AssertionError, match="exceeds the limit of 1 MiB"):
            await shop.git(folder, "push", url.replace(f":{shop.world.wiring.train_port}/", f":{port}/"), f"HEAD:{ref}")
    await shop.git(folder, "push", url, f"HEAD:{ref}")

    (tmp_path / "tree").write_bytes(b"100644 .git\0" + bytes.fromhex(git(folder, "rev-parse", "HEAD:menu.txt")))
    tree = git(folder, "hash-object", "-t", "tree", "-w", "--literally", str(tmp_path / "tree"))
    git(folder, "tag", "--annotate", "-m", "A tag", "tag")
    for refspec, cause in [
        ("HEAD:refs/heads/main", f"Only {ref} may be pushed"),
        (f"HEAD:{queue_ref(queue + 1)}", f"Only {ref} may be pushed"),
        (f":{ref}", "cannot be deleted"),
        (f"+tag:{ref}", "must point at a commit"),
        (f"+{git(folder, 'commit-tree', '-m', 'Bad', tree)}:{ref}", "hasDotgit"),
    ]:
        with pytest.raises(AssertionError, match=cause):
            await shop.git(folder, "push", url, refspec)

    async with bus_as(shop.world.wiring, ENGINE) as bus:

        async def inspect(name, *paths):
            query = CommitQuery(project_id=project["id"], queue=queue, commit=name, paths=paths)
            facts = await bus.call(INSPECT_COMMIT, query)
            return facts.held, facts.missing

        absent = ["doc", "../menu.txt", "*"]
        assert await inspect(first, "./docs/", "docs/caffe\u0300.md", "menu.txt", *absent) == (True, absent)
        assert await inspect("1" * 40, "menu.txt") == (False, ["menu.txt"])
        await shop.git(folder, "push", url, f"+HEAD~:{ref}")
        assert await inspect(first) == (False, [])
    assert git((await train.repositories.of(project["id"])).folder, "rev-parse", f"{ref}@{{1}}") == first


def pack(*entries):
    """Each entry is git's number for a kind of object, its content, and for a delta the id of its base."""
    data = b"PACK" + struct.pack(">II", 2, len(entries))
    for kind, content, *base in entries:
        size = len(content)
        data += bytes([0x80 | kind << 4 | size & 15, size >> 4]) + b"".join(map(bytes.fromhex, base))
        data += zlib.compress(content)
    return data + hashlib.sha1(data).digest()


def named(kind, content):
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content)).hexdigest()


def commit_of(tree, *parents):
    lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    return "\n".join([*lines, "author A <a@b> 1 +0000", "committer A <a@b> 1 +0000", "", "Mine"]).encode()


@pytest.mark.slow
async def test_another_queues_objects_cannot_be_pushed_as_ones_own(shop, remote):
    project = await shop.open(remote, check=None)
    old_menu = git(remote, "rev-parse", "main:menu.txt")
    push_from_outside(remote, {"menu.txt": "New.\n"})
    (other,) = await shop.work({"private": "to the other queue"})
    theirs, their_tree, their_file = git(shop.workspace(other), "rev-parse", "@", "@^{tree}", "@:private").split()
    order = await shop.begin()
    ref, url = queue_ref(order.checkout.queue), shop.url(await shop.deliver(order))
    stored = (await shop.world.services["train"].repositories.of(project["id"])).folder
    before = git(stored, "for-each-ref"), git(stored, "count-objects", "-v")

    async with httpx.AsyncClient(trust_env=False, verify=False) as http:

        async def push(new, data):
            body = packet(f"{'0' * 40} {new} {ref}\0report-status") + b"0000" + data
            return (await http.post(f"{url}/git-receive-pack", content=body)).text

        async def push_commit(content, *entries):
            return await push(named(b"commit", content), pack((1, content), *entries))

        async def push_file(blob, *entries):
            tree = b"100644 mine\0" + bytes.fromhex(blob)
            return await push_commit(commit_of(named(b"tree", tree)), (2, tree), *entries)

        assert "were not sent" in await push(theirs, pack())
        assert "were not sent" in await push_commit(commit_of(git(remote, "rev-parse", "main^{tree}"), theirs))
        assert "were not sent" in await push_commit(commit_of(their_tree))
        assert "were not sent" in await push_file(their_file)
        copy_17_of_18_bytes = bytes([18, 17, 0x90, 17])
        assert "malformed" in await push_file(
            named(b"blob", b"to the other queu"), (7, copy_17_of_18_bytes, their_file)
        )
        for data in (b"", b"no pack", pack((3, b"cut short"))[:-5]):
            assert "malformed" in await push(theirs, data)
        assert (git(stored, "for-each-ref"), git(stored, "count-objects", "-v")) == before

        assert f"ok {ref}" in await push_file(old_menu)
