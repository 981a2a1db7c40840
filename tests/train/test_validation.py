import pytest

from domo_contracts import limits
from domo_contracts.projects import CI_PATHS
from domo_runtime.fingerprints import fingerprint, redacted
from domo_train.landings.candidates import keeps_the_patch
from domo_train.repositories import contents
from domo_train.repositories.leaks import leaks
from tests.support.repositories import commit, git
from tests.train.yard import KEY, LINES, request

MARKED = "<<<<<<< HEAD\r\ntea\r\n=======\r\ncoffee\r\n>>>>>>> theirs\r\n"


async def look(yard, at, *arguments):
    built = await yard.build()
    return await at(yard.repository, yard.base, built.commit, *arguments)


@pytest.mark.parametrize(
    ("files", "message", "place"),
    [
        ({"key.txt": f"x{KEY}y"}, "Change", "`key.txt` in commit"),
        ({"blob": b"\0" * (2**20 - 9) + KEY.encode()}, "Change", "`blob` in commit"),
        ({"tea": "green"}, f"Use {KEY}", "The message of commit"),
        ({f"cache/{KEY}": KEY}, "Change", "A name in commit"),
        ({"key.txt": KEY[:-1] + "!"}, "Change", None),
    ],
    ids=["file", "across chunks", "message", "name", "another value"],
)
async def test_a_secret_is_found_in_any_commit_and_never_repeated(yard, files, message, place):
    commit(yard.agent, files, message)
    git(yard.agent, "rm", "--quiet", *files)
    commit(yard.agent, {"later": "on"})
    said = "\n".join(await leaks(yard.repository, "main", yard.hand_over(), 1, (), {}, [fingerprint("model", KEY)]))
    assert (place in said and "the secret `model`" in said) if place else not said
    assert KEY not in said


def test_a_fingerprint_redacts_its_secret_and_holds_four_bytes_of_it():
    mark = fingerprint("model", KEY)
    assert redacted(f"{KEY}, and {KEY}{KEY[:9]}", [mark]) == f"[redacted], and [redacted]{KEY[:9]}"
    assert (len(bytes.fromhex(mark.anchor)), KEY[-5:] in mark.model_dump_json()) == (4, False)


async def test_only_new_conflict_markers_are_refused(yard):
    commit(yard.remote, {"sample": MARKED, "moved": MARKED + LINES})
    git(yard.agent, "pull", "--quiet")
    git(yard.agent, "mv", "moved", "elsewhere")
    commit(yard.agent, {"sample": MARKED.replace("HEAD", "ours"), "notes.rst": "Heading\n=======\n", "was": MARKED})
    commit(yard.agent, {"was": "tea", "a: *\n.txt": MARKED, "half": "tea\n>>>>>>> theirs\n"})
    reasons = await look(yard, contents.conflict_markers)
    assert [reason.split("`")[1] for reason in reasons] == ["a: *\n.txt", "half"]


async def test_the_size_limits_count_every_commit(yard, monkeypatch):
    monkeypatch.setattr(limits, "LANDED_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "LANDED_BYTES", 1500)
    commit(yard.agent, {"just so": "a" * 1000})
    assert await look(yard, contents.excesses) == []
    commit(yard.agent, {"more": "b" * 501})
    assert "hold 1,501 bytes" in (await look(yard, contents.excesses))[0]
    commit(yard.agent, {"big file": "c" * 1001})
    commit(yard.agent, {"big file": "small"})
    assert "`big file` has 1,001 bytes" in (await look(yard, contents.excesses))[0]


async def test_every_way_of_changing_a_protected_path_is_seen(yard):
    commit(yard.remote, {".github/workflows/old.yml": "on: push"})
    git(yard.agent, "pull", "--quiet")
    git(yard.agent, "mv", ".github/workflows/old.yml", "old.yml")
    (yard.agent / ".gitea").symlink_to("elsewhere")
    touched = {".GitHub/Workflows/new.yml", "infra/eu/main.tf", "apps/a/deploy/run.sh"}
    commit(yard.agent, dict.fromkeys([*touched, ".github/README.md", "docs/.gitlab-ci.yml"], "x"))
    found = await look(yard, contents.protected, [*CI_PATHS, "**/*.tf", "apps/*/deploy"])
    assert set(found) == {*touched, ".github/workflows/old.yml", ".gitea"}
    assert await look(yard, contents.protected, []) == ()


async def test_an_audited_patch_outlasts_a_clean_rebase_only_if_it_is_unchanged(yard):
    asked = request(head=commit(yard.agent, {"tea": "green", "milk": "cold"}))
    commit(yard.remote, {"sugar": "two"})
    assert await keeps_the_patch(yard.repository, asked, await yard.build())
    commit(yard.remote, {"milk": "cold"})
    assert not await keeps_the_patch(yard.repository, asked, await yard.build())


async def test_a_vault_secret_goes_back_and_a_protected_path_waits_for_the_operator(shop, remote):
    await shop.open(remote)
    await shop.operator.put("/secrets/unrelated", value=KEY)
    await shop.world.restart("vault")
    (queue,) = await shop.work({"tea": KEY, "milk": MARKED})
    assert "vault is locked" in await shop.obstacle(queue, "vault_locked")
    await shop.operator.log_in()

    repair = await shop.order()
    assert "holds the secret `unrelated`" in repair.task.prompt
    assert "`milk` has conflict markers" in repair.task.prompt
    assert KEY not in repair.task.prompt
    git(shop.workspace(queue), "reset", "--quiet", "--hard", "HEAD~")
    commit(shop.workspace(queue), {".github/workflows/ci.yml": "on: push"})
    await shop.finish(repair)
    checked = await shop.pass_check()
    assert ".github/workflows/ci.yml" in await shop.obstacle(queue, "confirm")
    assert git(remote, "rev-list", "--count", "--all") == "1"
    await shop.operator.post(f"/queues/{queue}/land")
    assert await shop.landed(queue) == checked
