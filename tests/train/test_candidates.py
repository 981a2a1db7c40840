import pytest

from domo_train.landings.candidates import Conflict, build
from tests.support.repositories import commit, git
from tests.train.shop import script
from tests.train.yard import LINES, request


def menu(**lines):
    """`menu(l3="tea")` has that text in line 3."""
    text = LINES
    for name, line in lines.items():
        text = text.replace(f"line {name[1:]}\n", f"{line}\n")
    return {"menu.txt": text}


async def test_every_commit_names_its_queue_and_no_other(yard):
    commit(yard.agent, {"a": "a"}, "Forged\n\nDomo-Queue: 9\n\nMore.\n\n  domo-queue : 8\nSigned-off-by: A <a@b>")
    commit(yard.agent, {"b": "b"}, "DOMO-QUEUE: 7")
    commit(yard.agent, {"c": "c"}, "Note: a subject is no trailer")
    built = await yard.build()
    trailers = yard.log(built.commit, "%(trailers:separator=%x2C)")
    assert trailers == ["Signed-off-by: A <a@b>,Domo-Queue: 1", "Domo-Queue: 1", "Domo-Queue: 1"]
    assert "".join(yard.log(built.commit, "%B")).lower().count("domo-queue") == 3
    assert yard.log(built.commit) == ["Forged", "Work of queue 1", "Note: a subject is no trailer"]


async def test_a_retry_and_a_new_attempt_get_commits_of_their_own_with_the_same_tree(yard):
    head = commit(yard.agent, {"a": "a"})
    yard.hand_over()
    built = [
        await build(yard.repository, request(head=head, attempt=attempt), yard.base, retried=retried)
        for attempt in (1, 2)
        for retried in (False, True)
    ]
    assert (len({each.commit for each in built}), len({(each.tree, each.patch) for each in built})) == (4, 1)


async def test_a_rebase_keeps_messages_authors_and_the_patch(yard):
    commit(yard.agent, menu(l3="tea"), "Tè")
    (yard.agent / "link").symlink_to("/nowhere")
    script(yard.agent / "bin/brew", "true")
    commit(yard.agent, {}, "Brew")
    before = await yard.build()
    commit(yard.remote, menu(l5="milk"))
    git(yard.remote, "mv", ".gitignore", "ignore")
    commit(yard.remote, {"menu.txt": "top\n" + menu(l5="milk")["menu.txt"]})

    after = await yard.build()
    assert yard.log(after.commit, "%an %s") == ["Test Tè", "Test Brew"]
    assert yard.git("show", f"{after.commit}:menu.txt") == "top\n" + menu(l3="tea", l5="milk")["menu.txt"].strip()
    assert [line[:6] for line in yard.git("ls-tree", after.commit, "bin/brew", "link").splitlines()] == [
        "100755",
        "120000",
    ]
    assert (after.patch, after.tree != before.tree) == (before.patch, True)
    assert await yard.build() == after
    yard.git("fsck", "--strict")


async def test_the_patch_tells_whitespace_modes_names_and_binary_content_apart(yard):
    patches = set()
    variants = [{"a": "x\n"}, {"a": "x \n"}, {"a": "x"}, {"b": "x\n"}, {"a": "\0one"}, {"a": "\0two"}, None]
    for files in variants:
        git(yard.agent, "reset", "--quiet", "--hard", "origin/main")
        if files is None:
            script(yard.agent / "a", "")
        commit(yard.agent, files or {"a": "x\n"})
        patches.add((await yard.build()).patch)
    assert len(patches) == len(variants)


async def test_squash_and_author(yard):
    commit(yard.agent, {"a": "a"}, "One")
    commit(yard.agent, {"b": "b"}, "Two")
    author = "Bottega Più <shop@example.invalid>"
    rebased, squashed = await yard.build(author=author), await yard.build(author=author, merge="squash")
    assert yard.log(rebased.commit, "%s: %an <%ae>, %cn <%ce>") == [f"{s}: {author}, {author}" for s in ("One", "Two")]
    said = yard.log(squashed.commit, "%an|%B")
    assert said == ["Bottega Più|Add tea", "", "Boiled it.", "", "Poured it.", "", "Domo-Queue: 1"]
    assert squashed.tree == rebased.tree


async def test_only_for_a_forge_are_commands_taken_out_of_a_message(yard):
    commit(yard.agent, {"a": "a"}, "Più tè, fixes #1")
    subjects = [yard.log((await yard.build(forge=forge)).commit) for forge in ("none", "gitea")]
    assert subjects == [["Più tè, fixes #1"], ["Più tè, fixes issue #1"]]


@pytest.mark.parametrize("merge", ["rebase", "squash"])
async def test_a_conflict_that_was_resolved_by_merging_does_not_come_back(yard, merge):
    commit(yard.agent, menu(l3="tea"))
    commit(yard.remote, menu(l3="coffee"))
    assert await yard.build(merge=merge) == Conflict(("menu.txt",))

    git(yard.agent, "pull", "--quiet", "--no-rebase", "--no-edit", "-X", "ours")
    commit(yard.remote, {"later": "on"})
    built = await yard.build(merge=merge)
    assert yard.log(built.commit, "%P") == [yard.base]
    assert yard.git("diff", "--name-only", yard.base, built.commit) == "menu.txt"
    assert yard.git("show", f"{built.commit}:menu.txt") == menu(l3="tea")["menu.txt"].strip()


async def test_merge_commits_are_flattened_and_what_they_added_is_kept(yard):
    commit(yard.agent, {"a": "a"}, "One")
    commit(yard.remote, {"b": "b"})
    git(yard.agent, "pull", "--quiet", "--no-rebase", "--no-edit")
    assert yard.log((await yard.build()).commit) == ["One"]

    commit(yard.remote, {"c": "c"})
    git(yard.agent, "pull", "--quiet", "--no-rebase", "--no-commit")
    head = commit(yard.agent, {"in-the-merge": "d"})
    assert (await yard.build()).tree == yard.git("rev-parse", f"{head}^{{tree}}")


async def test_what_the_base_has_already_is_dropped(yard):
    assert await yard.build() is None
    commit(yard.agent, menu(l3="tea"), "Mine")
    commit(yard.remote, menu(l3="tea"), "Theirs")
    assert await yard.build() is None
    assert await yard.build(merge="squash") is None
    commit(yard.agent, menu(l3="green tea"), "Greener")
    assert yard.log((await yard.build()).commit) == ["Greener"]


async def test_odd_conflicts_name_their_files(yard):
    commit(yard.agent, {"thing": "a file", "caffè \n.txt": "mine", **menu(l3="tea")})
    (yard.remote / "menu.txt").unlink()
    commit(yard.remote, {"thing/inside": "a folder", "caffè \n.txt": "theirs"})
    assert await yard.build() == Conflict(("caffè \n.txt", "menu.txt", "thing"))


async def test_unrelated_history_is_a_conflict(yard):
    git(yard.agent, "checkout", "--quiet", "--orphan", "anew")
    commit(yard.agent, {"new": "start"})
    assert await yard.build() == Conflict(("new",))


async def test_a_commit_that_was_forced_off_the_base_does_not_come_back(yard):
    commit(yard.remote, {"leaked": "key"})
    await yard.fetch()
    git(yard.agent, "pull", "--quiet", "--ff-only")
    commit(yard.agent, {"tea": "green"})
    git(yard.remote, "reset", "--quiet", "--hard", "HEAD~")
    for merge in ("rebase", "squash"):
        built = await yard.build(merge=merge)
        assert yard.git("diff", "--name-only", yard.base, built.commit) == "tea"


async def test_attributes_and_submodules_change_nothing_on_the_way(yard):
    git(yard.agent, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (yard.agent / "vendor").mkdir()
    crlf = menu(l3="tea $Id$\r")
    commit(yard.agent, crlf)
    (yard.agent / ".gitattributes").write_text("*.txt text eol=crlf ident filter=ours merge=ours\n")
    git(yard.agent, "add", ".gitattributes")
    git(yard.agent, "commit", "--quiet", "-m", "Attributes")
    commit(yard.remote, menu(l20="milk"))
    built = await yard.build(merge="squash")
    merged = await yard.repository.git.run("cat-file", "blob", f"{built.commit}:menu.txt")
    assert merged.stdout.decode() == menu(l3="tea $Id$\r", l20="milk")["menu.txt"]
    assert "1" * 40 in yard.git("ls-tree", built.commit, "vendor")
