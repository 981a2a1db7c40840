import os
import re
import subprocess

import pytest

from domo_contracts.errors import RepositoryUnusable
from tests.support.repositories import GIT_ENV, commit, git
from tests.train.shop import script


async def probe(yard, repo, base=None):
    async with yard.connect(repo=str(repo)) as remote:
        return await remote.probe(base)


async def candidate(yard, files=None):
    commit(yard.agent, files or {"tea/green": "sencha"})
    return (await yard.build()).commit


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_each_mistake_in_an_address_is_named(yard, tmp_path):
    git(tmp_path, "init", "--quiet", "empty")
    (yard.remote / "inner").mkdir()
    commit(yard.remote, {"second": "commit"})
    git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{yard.remote}", "shallow")
    marker = tmp_path / "executed"
    for repo, base, cause in [
        (tmp_path / "missing", None, "There is no"),
        (yard.remote / "menu.txt", None, "is a file"),
        (yard.remote / "inner", None, "is not a git repository"),
        (tmp_path / "empty", None, "is empty"),
        (tmp_path / "shallow", None, "--unshallow"),
        (yard.remote, "master", "has no branch 'master'. Name one of these as the base: main."),
        *((yard.remote, name, "cannot be the name of a branch") for name in ("-f", "a..b", "a:b", "*", "HEAD")),
        *((path, None, "is a relative path") for path in ("shop", "./shop", "~/shop", ".")),
        *((repo, None, "not an address") for repo in (f"--upload-pack=touch {marker}", f"ext::touch {marker}")),
        *((repo, None, "not an address") for repo in ("ssh://-oProxyCommand=x/y", "-x:y", "fd://1", "file://shop")),
    ]:
        with pytest.raises(RepositoryUnusable, match=re.escape(cause)):
            await probe(yard, repo, base)
    assert not marker.exists()


async def test_a_source_that_is_shallow_is_not_fetched(yard, tmp_path):
    commit(yard.remote, {"second": "commit"})
    commit(yard.remote, {"third": "commit"})
    git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{yard.remote}", "shallow")
    yard.remote = tmp_path / "shallow"
    with pytest.raises(RepositoryUnusable, match="--unshallow"):
        await yard.fetch()


async def test_the_default_base_is_the_default_branch_or_the_only_one(yard, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "--initial-branch=master", "it's bare")
    git(yard.remote, "push", "--quiet", str(tmp_path / "it's bare"), "main:trunk")
    assert await probe(yard, (tmp_path / "it's bare").as_uri()) == "trunk"
    git(yard.remote, "checkout", "--quiet", "-b", "rilascio/più")
    assert await probe(yard, f"{yard.remote}/") == await probe(yard, yard.remote / ".git") == "rilascio/più"


async def test_any_branch_can_be_the_base(yard):
    git(yard.remote, "tag", "più")
    tip = commit(yard.remote, {"after": "the tag"})
    for old, base in (("main", "più"), ("più", "più/2"), ("più/2", "più")):
        git(yard.remote, "branch", "-m", old, base)
        assert await yard.fetch(base) == tip


async def test_a_lock_left_by_a_killed_git_is_removed(yard):
    lock = yard.repository.folder / "refs/heads/main.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    assert commit(yard.remote, {"new": "work"}) == await yard.fetch()


@pytest.mark.parametrize("where", ["main", "linked", "linked to bare", "nowhere"])
async def test_a_clean_checkout_is_fast_forwarded_with_its_files(yard, tmp_path, where):
    folder = yard.remote
    if where == "linked to bare":
        git(tmp_path, "clone", "--quiet", "--bare", "shop", "bare")
        yard.remote = tmp_path / "bare"
    elif where != "main":
        git(folder, "checkout", "--quiet", "-b", "other")
    if where.startswith("linked"):
        git(yard.remote, "worktree", "add", "--quiet", str(folder := tmp_path / "linked"), "main")
    (folder / "notes").write_text("untracked, and not in the way")
    (yard.agent / "menu.txt").unlink()
    landing = await candidate(yard, {"menu.txt/tea": "a folder where a file was"})

    await yard.push(landing)
    assert git(yard.remote, "rev-parse", "main") == landing == yard.git("rev-parse", "main")
    assert (folder / "menu.txt/tea").exists() == (where != "nowhere")
    assert git(folder, "status", "--porcelain") == "?? notes"


@pytest.mark.parametrize(
    ("disturbance", "cause"),
    [
        ("echo more >> menu.txt", "uncommitted changes: 'menu.txt'"),
        ("touch new && git add new", "uncommitted changes: 'new'"),
        ("echo mine > local.env", "untracked or ignored files in .*: 'local.env'"),
        ("mkdir local.env && touch local.env/inner", "'local.env/inner'"),
        ("ln -s /nowhere tea", "'tea'"),
        ("git bisect start", "bisection is in progress"),
        ("git rebase --root --exec false; test -d .git/rebase-merge", "rebase is in progress"),
    ],
)
async def test_a_checkout_that_is_in_use_is_not_touched(yard, disturbance, cause):
    landing = await candidate(yard, {"tea/green": "sencha", "local.env": "theirs", ".gitignore": ""})
    subprocess.run(disturbance, shell=True, cwd=yard.remote, env=GIT_ENV, check=True, capture_output=True)  # noqa: ASYNC221
    before = snapshot(yard.remote)
    with pytest.raises(RepositoryUnusable, match=cause):
        await yard.push(landing)
    assert snapshot(yard.remote) == before


async def test_nothing_that_a_checkout_configures_is_executed(yard, tmp_path):
    marker = tmp_path / "executed"
    for hook in ("pre-receive", "post-receive", "reference-transaction", "post-index-change", "push-to-checkout"):
        script(yard.agent / "hooks" / hook, f"touch {marker}")
    await yard.push(await candidate(yard, {".gitattributes": "*.txt filter=own\n"}))
    landing = await candidate(yard, {"menu.txt": "changed"})
    program = str(yard.remote / "hooks/pre-receive")
    git(yard.remote, "config", "core.hooksPath", str(yard.remote / "hooks"))
    for key in ("core.fsmonitor", "filter.own.smudge", "filter.own.clean"):
        git(yard.remote, "config", key, program)
    os.utime(yard.remote / "menu.txt", (0, 0))

    await yard.push(landing)
    assert (yard.remote / "menu.txt").read_text() == "changed"
    assert not marker.exists()


async def test_a_push_goes_only_onto_the_commit_that_was_checked(yard):
    first = yard.base
    commit(yard.remote, {"regretted": "later"})
    landing = await candidate(yard)
    git(yard.remote, "reset", "--quiet", "--hard", first)
    with pytest.raises(RepositoryUnusable, match="stale info"):
        await yard.push(landing)
    assert git(yard.remote, "rev-parse", "main") == first


async def test_what_is_written_belongs_to_the_owner_of_the_repository(yard):
    """Only root can give the repository away. Any other user is its owner, and must stay so."""
    landing = await candidate(yard)
    owner = os.geteuid() or 54321
    for path in (yard.remote, *yard.remote.rglob("*")):
        os.lchown(path, owner, -1)

    assert await probe(yard, yard.remote) == "main"
    await yard.push(landing)
    assert await yard.fetch() == landing
    assert (yard.remote / "tea/green").read_text() == "sencha"
    assert {path.lstat().st_uid for path in yard.remote.rglob("*")} == {owner}
