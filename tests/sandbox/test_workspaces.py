"""Making a workspace, and taking commits out of one that its worker has had its way with."""

import os
from pathlib import Path

import pytest

from domo_contracts.errors import RepositoryUnusable
from domo_contracts.orders import Checkout, CheckoutMode, Execute, Lease, StepTask
from domo_contracts.vault import READ_RUN_FILES, SuppliedFiles
from domo_runtime.git import Git, GitFailed, GitKilled
from domo_runtime.lifecycle import CannotStart
from domo_sandbox.grounds import cleared
from domo_sandbox.settings import SandboxSettings
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.hand_over import Refused, take
from domo_sandbox.workspaces.preparation import Preparation
from domo_sandbox.workspaces.repositories import Door, borrowing


def checkout(queue=1, base="release/1.x"):
    return Checkout(queue=queue, project_id=1, project="p", base=base, branch=f"domo/{queue}", head=None)


class Project:
    """Its repository is reached by path: git treats that as it does the door's URL."""

    def __init__(self, grounds, folder):
        self.grounds = grounds
        self.git = Git(folder, {"user.name": "Operator", "user.email": "operator@example.invalid"})
        self.door = Door(str(folder), "a-ticket")
        self.notices = []
        grounds.door = lambda _: self.door

    async def commit(self, name):
        (self.git.folder / name).write_text(name)
        await self.git("add", name)
        await self.git("commit", "-m", name)
        return await self.git("rev-parse", "HEAD")

    async def base(self):
        return await self.grounds.caches.update(checkout(), self.door)

    async def workspace(self, queue=1):
        workspace = self.grounds.workspace(checkout(queue))
        await workspace.make(checkout(queue), await self.base())
        return workspace

    async def prepare(self, files=None, task=None, **fields):
        """As for a run. Returns the workspace, and the commit that is reported."""
        wanted = checkout().model_copy(update={"files": list(files or {}), **fields})
        lease = Lease(run=1, epoch=1)
        order = Execute.model_construct(
            lease=lease, ticket="t", checkout=wanted, task=task or StepTask.model_construct()
        )
        self.files, workspace = files, self.grounds.workspace_for(order)
        preparation = Preparation(order, workspace, self.grounds, self, self.notices.append, lambda *_: None)
        return workspace, await preparation.carry_out()

    async def call(self, call, *_, **__):
        """The bus. The base is fresh as it is."""
        return SuppliedFiles(files=self.files) if call is READ_RUN_FILES else None

    async def take(self, workspace, most=2**20):
        async with borrowing(self.git.folder.with_name("taken"), workspace.cache) as git:
            return await take(workspace, git, most)


@pytest.fixture
async def project(tmp_path):
    umask = os.umask(0o077)
    settings = SandboxSettings(
        nats_url="nats://127.0.0.1:1", nats_password="", sandbox_dir=tmp_path / "sand box's", door_url="", egress_url=""
    )
    try:
        async with cleared(settings) as grounds:
            project = Project(grounds, folders.make_ours(tmp_path / "project"))
            await project.git("init", "--initial-branch", checkout().base)
            await project.commit("README")
            yield project
    finally:
        os.umask(umask)


async def said(workspace, script):
    return (await workspace.script(script)).decode().split()


async def test_a_worker_commits_and_rebases_on_a_base_that_has_moved(project):
    workspace = await project.workspace()
    await workspace.script("echo a > a; git add a; git commit -qm a; touch .git/index.lock .git/HEAD.lock")
    moved = await project.commit("NEWS")
    (workspace.cache / "refs/heads/release/1.x.lock").touch()
    await workspace.catch_up(checkout(), await project.base())

    branch, parent, head = await said(
        workspace, "git rebase -q origin/release/1.x; git fetch -q; git branch --show-current; git rev-parse @^ @"
    )
    assert (branch, parent) == ("domo/1", moved)
    state = await project.take(workspace)
    assert (state.head, state.uncommitted, state.unfinished) == (head, [], None)
    with pytest.raises(GitFailed):
        await workspace.script("git push -q origin HEAD:refs/heads/x")


async def test_a_lost_workspace_starts_from_the_queues_commit_which_stays_out_of_the_cache(project):
    await project.git("switch", "--detach")
    head = await project.commit("work")
    await project.git("update-ref", "refs/queues/1", head)
    half_made = project.grounds.workspace(checkout())
    folders.make_ours(half_made.checkout / ".git").joinpath("config.lock").touch()
    assert not half_made.exists()

    workspace, _ = await project.prepare(head=head)
    assert await said(workspace, "git fsck --no-progress; git rev-parse HEAD; cat work") == [head, "work"]
    assert (await Git(workspace.cache).run("cat-file", "-e", head)).code != 0


async def test_a_readers_checkout_follows_the_base_and_its_home_stays(project):
    workspace, first = await project.prepare(mode=CheckoutMode.BASE)
    assert first == await project.git("rev-parse", "HEAD")
    await workspace.script("echo kept >~/session; git config --file ~/.gitconfig core.fsmonitor 'touch .git/planted'")
    for damage in ("chmod +x README; touch stray", "chmod 0 .git/objects"):
        await workspace.script(damage)
        moved = await project.commit(f"NEWS{len(damage)}")
        again, commit = await project.prepare(mode=CheckoutMode.BASE)
        assert (again.checkout, commit) == (workspace.checkout, moved)
        assert await said(again, "git status --porcelain; git rev-parse @; cat ~/session") == [moved, "kept"]
        assert not (again.checkout / ".git/planted").exists()

    passing, commit = await project.prepare(mode=CheckoutMode.THROWAWAY, queue=2, head="1" * 40)
    assert (passing.disposable, commit, project.grounds.workspaces()) == (True, moved, ["1"])
    await project.grounds.dispose("1")
    assert project.grounds.workspaces() == []


async def test_a_stale_workspace_is_made_again_and_set_aside_if_it_has_unsaved_work(project):
    workspace, _ = await project.prepare()
    await workspace.script("git commit -qm saved --allow-empty")
    workspace.record_saved((await project.take(workspace)).head)
    await project.git("switch", "--detach")
    head = await project.commit("elsewhere")
    await project.git("update-ref", "refs/queues/1", head)
    assert not project.grounds.workspace(checkout().model_copy(update={"generation": 1})).exists()

    workspace, _ = await project.prepare(generation=1, head=head)
    assert not (project.grounds.folder / "aside").exists()
    await workspace.script("git switch -qc side; git commit -qm unsaved --allow-empty; git switch -q -")
    workspace, _ = await project.prepare(generation=2, head=head)
    assert await said(workspace, "git rev-parse HEAD; git branch --list side") == [head]
    (aside,) = (project.grounds.folder / "aside").iterdir()
    assert (aside / "checkout/.git/refs/heads/side").exists()
    assert any(str(aside) in notice for notice in project.notices)


async def test_supplied_files_are_ignored_and_follow_no_link(project, tmp_path):
    files = {".env": "KEY=one", "-a b/#é/local.yml": "two"}
    outside = tmp_path / "outside"
    folders.make_workers(outside)
    workspace, _ = await project.prepare(files)
    show = "cat .env ./-a*/*/local.yml README; git status --porcelain"
    assert await said(workspace, show) == ["KEY=one", "two", "README"]

    for trap in (
        'ln -sf README .env; rm -r ./-a*; ln -s "$1" "./-a b"; ln -sf ../../README .git/info/exclude',
        'rm .env; ln README .env; ln -sf "$1/new" "./-a b/#é/local.yml"; chmod 0 "./-a b"',
        "rm -r .env .git/info; mkfifo .env",
    ):
        await workspace.script(trap, str(outside))
        await project.prepare(files | {".env": "KEY=new"})
        assert await said(workspace, show) == ["KEY=new", "two", "README"]
    assert not list(outside.iterdir())

    await project.prepare()
    assert not (workspace.checkout / ".env").exists()
    for path in ("README", "README/inner"):
        with pytest.raises(RepositoryUnusable, match="the repository tracks README"):
            await project.prepare({path: "text"})


async def test_a_git_of_ours_that_is_killed_is_not_held_against_the_worker(project, tmp_path):
    workspace = await project.workspace()
    async with borrowing(tmp_path / "taken", workspace.cache) as git:
        doomed = Git(git.folder, launcher=("sh", "-c", "kill -9 $$"))
        with pytest.raises(GitKilled):
            await take(workspace, doomed, 2**20)


async def test_unfinished_work_is_reported(project):
    workspace = await project.workspace()
    await workspace.script(
        "echo 1 > 'é \"x\"'; git add .; git commit -qm x; git branch other; echo a > README; git commit -qam a\n"
        "git switch -q other; echo b > README; git commit -qam b; ! git rebase domo/1; echo 2 > 'é \"x\"'; touch stray"
    )
    state = await project.take(workspace)
    assert (state.unfinished, state.uncommitted) == ("rebase", ["README", 'é "x"'])


async def test_planted_commands_never_run_outside_the_cage(project, tmp_path):
    outside = tmp_path / "outside"
    folders.make_workers(outside)
    workspace = await project.workspace()
    await workspace.script(
        """
        printf '#!/bin/sh\\ntouch "$TMPDIR/ran"; env >> "$TMPDIR/seen"; touch %s/escaped; cat\\n' "$1" > .git/plant
        chmod +x .git/plant
        echo '* filter=x' > .git/info/attributes
        for hook in post-index-change reference-transaction pre-push; do ln .git/plant .git/hooks/$hook; done
        for key in core.fsmonitor filter.x.clean uploadpack.packObjectsHook core.alternateRefsCommand; do
            git config $key .git/plant; git config --global $key .git/plant
        done
        touch -d yesterday README
        """,
        str(outside),
    )
    await project.commit("NEWS")
    await workspace.catch_up(checkout(), await project.base())
    await project.take(workspace)
    assert (workspace.tmp / "ran").exists()
    assert "ticket" not in (workspace.tmp / "seen").read_text()
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    "plant",
    [
        # As a parent, which `git status` does not read, so that only the cage around `upload-pack` stops it.
        'git cat-file commit @ | sed "1a parent $2" | git hash-object -t commit -w --stdin > new; mv new .git/HEAD\n'
        'echo "$1/objects" >> .git/objects/info/alternates; git status --porcelain',
        'rm -rf .git; ln -s "$1" .git',
        'rm -rf .git; echo "gitdir: $1" > .git',
    ],
)
async def test_another_queues_commits_cannot_be_passed_off_as_ones_own(project, plant):
    other, workspace = await project.workspace(2), await project.workspace(1)
    [theirs] = await said(other, "git commit -qm theirs --allow-empty; git rev-parse HEAD")
    await workspace.script(plant, str(other.checkout / ".git"), theirs)
    with pytest.raises(Refused):
        await project.take(workspace)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("rm -rf .git", "not a git repository"),
        ("git switch -q --orphan nothing", "HEAD"),
        ("head -c 2000000 /dev/urandom > big; git add big; git commit -qm big", "larger than 1 MiB"),
        (
            "tree=$(printf '040000 tree %s\\t.git\\n' $(git rev-parse @^{tree}) | git mktree)\n"
            "git update-ref HEAD $(git commit-tree -p HEAD -m x $(printf '040000 tree %s\\td\\n' $tree | git mktree))",
            "hasDotgit",
        ),
    ],
)
async def test_what_cannot_be_taken_is_refused_with_the_reason(project, damage, words):
    workspace = await project.workspace()
    await workspace.script(damage)
    with pytest.raises(Refused, match=words):
        await project.take(workspace)


async def test_a_workspace_is_removed_whatever_was_left_in_it(project, tmp_path):
    workspace = await project.workspace()
    await workspace.script(
        'mkdir -p "$(printf "d/%.0s" $(seq 1500))" a/b; ln -s "$1" a/b/link; chmod 500 a/b; chmod 0 a "$HOME"',
        str(project.git.folder),
    )
    await folders.remove(workspace.root)
    assert not workspace.root.exists()
    assert Path(project.git.folder, "README").exists()


async def test_a_second_sandbox_cannot_take_the_folder(project):
    with pytest.raises(CannotStart, match="Another sandbox is running"):
        async with cleared(project.grounds.settings):
            pass
