"""Which landing a commit belongs to, and what undoes one, in each shape of history that a landing can leave."""

import hashlib
import itertools
from datetime import UTC, datetime

import pytest

from domo_contracts.errors import InvalidInput, NotFound, WrongState
from domo_contracts.landings import LandingStatus, RequiredCheck, Stage
from domo_contracts.projects import Project
from domo_contracts.provenance import Landed, UndoRequest, pasted_commit
from domo_train.landings.records import Landing
from domo_train.provenance.finding import find
from domo_train.provenance.undoing import write_undoing
from domo_train.repositories.store import Repositories
from tests.support.repositories import checkout, commit, git

PROJECT = Project(
    id=1,
    name="shop",
    repo="/shop",
    base="main",
    created_at=datetime.now(UTC),
    min_docs=[],
    **dict.fromkeys(("credential", "setup", "check", "author")),
    command_seconds=1,
    landing="auto",
    merge="rebase",
)
SCISSORS = f"# {'-' * 24} >8 {'-' * 24}"
"""Git reads no trailer below it."""


class History:
    """Queue 7 has two commits on the branch `work`, from `base`. `main` is checked out, and has yet to get them."""

    def __init__(self, folder):
        self.repositories = Repositories(folder)
        self.clone = checkout(folder / "clone")
        self.base = self.git("rev-parse", "HEAD")
        self.git("switch", "--quiet", "--create", "work")
        self.work = [
            commit(self.clone, {name: "work\n"}, f"Add {name}\n\n{SCISSORS}\n\nDomo-Queue: 7")
            for name in ("hat", "cap")
        ]
        self.git("switch", "--quiet", "main")
        self.landings = []

    def git(self, *args):
        return git(self.clone, *args)

    def record(self, queue, base, candidate, landed):
        facts = {"base_commit": base, "candidate": candidate, "landed_commit": landed}
        self.landings.append(Landing(queue, 1, 1, candidate, Stage.LANDED, **facts))

    def merge(self, how):
        for command in {
            "fast-forward": [("merge", "--ff-only", "work")],
            "merge": [("merge", "--no-ff", "--message", "Merge", "work")],
            "squash": [("merge", "--squash", "work"), ("commit", "--message", "Squash")],
            "rebase": [("cherry-pick", "-x", *self.work)],
        }[how]:
            self.git(*command)
        self.record(7, self.base, self.work[-1], self.git("rev-parse", "HEAD"))

    async def fetched(self):
        repository = await self.repositories.of(1)
        await repository.git("fetch", "--quiet", str(self.clone), "+refs/heads/*:refs/heads/*")
        return repository

    async def find(self, prefix):
        async def landed(_, queue, commit):
            return [each for each in self.landings if each.queue == queue or each.landed_commit == commit]

        return await find(self.repositories, landed, prefix)

    async def queue_of(self, prefix):
        try:
            return (await self.find(prefix)).landing.queue
        except NotFound:
            return None

    async def undo(self, base="main"):
        request = UndoRequest(project=PROJECT.model_copy(update={"base": base}), landed=7, queue=8, message="Revert\n")
        return await write_undoing(await self.fetched(), self.landings[0], request)


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


@pytest.mark.parametrize(
    ("how", "base_moved"), [("fast-forward", False), ("merge", True), ("squash", False), ("rebase", True)]
)
async def test_a_landing_has_its_own_commits_and_no_others_and_its_undoing_takes_only_those(history, how, base_moved):
    others = [history.base, *([commit(history.clone, {"between": "theirs\n"})] if base_moved else [])]
    history.merge(how)
    ours = {*history.work, *history.git("rev-list", "HEAD", f"^{others[-1]}").split()}
    others.append(commit(history.clone, {"later": "theirs\n"}, "Forged\n\nDomo-Queue: 7"))

    undoing = await history.undo()

    assert {name: await history.queue_of(name[:10]) for name in ours} == dict.fromkeys(ours, 7)
    assert {name: await history.queue_of(name) for name in others} == dict.fromkeys(others)
    repository = await history.repositories.of(1)
    assert await repository.tree(undoing) == await repository.tree(others[-2])
    assert await repository.commit(f"{undoing}^") == history.landings[0].landed_commit


async def test_the_queues_of_a_batch_keep_their_own_commits(history):
    history.merge("fast-forward")
    second = commit(history.clone, {"scarf": "work\n"}, "Add a scarf\n\nDomo-Queue: 7")
    history.record(9, history.work[-1], second, second)
    await history.fetched()

    assert [await history.queue_of(name) for name in (*history.work, second)] == [7, 7, 9]
    found = await history.find(history.work[0])
    assert found.commit.subject == "Add hat"
    assert [(each.id, each.subject) for each in found.landing.commits] == [
        (history.work[0], "Add hat"),
        (history.work[1], "Add cap"),
    ]


async def test_a_refusal_says_what_is_known_of_the_commit(history):
    history.merge("fast-forward")
    forged = commit(history.clone, {"later": "theirs\n"}, "Forged\n\nDomo-Queue: 7")
    await history.fetched()

    for name, said in (
        (forged, "Its trailer names queue 7, but anyone can write a trailer"),
        (history.base, r"is not one that the train landed\.$"),
        (history.git("rev-parse", "HEAD^{tree}"), "No landing has a commit"),
        ("0" * 40, "No landing has a commit"),
    ):
        with pytest.raises(NotFound, match=said):
            await history.find(name)


async def test_a_prefix_must_fit_only_one_landed_commit(history):
    history.merge("fast-forward")
    prefix, stamp = history.work[0][:4], "Test <test@example.invalid> 1 +0000"
    head = (
        f"tree {history.git('rev-parse', 'HEAD^{tree}')}\nparent {history.work[1]}\nauthor {stamp}\ncommitter {stamp}"
    )
    texts = (f"{head}\n\n{number}\n".encode() for number in itertools.count())
    twin = next(it for it in texts if hashlib.sha1(b"commit %d\0%s" % (len(it), it)).hexdigest().startswith(prefix))
    twin = await (await history.fetched()).git("hash-object", "-t", "commit", "-w", "--stdin", stdin=twin)

    assert await history.queue_of(prefix) == 7
    history.record(9, history.work[1], twin, twin)
    with pytest.raises(InvalidInput, match=f"{twin[:12]} of queue 9"):
        await history.queue_of(prefix)


async def test_work_that_was_changed_as_it_was_merged_is_not_undone_by_guessing(history):
    history.record(7, history.base, history.work[-1], commit(history.clone, {"hat": "another\n", "cap": "work\n"}))

    with pytest.raises(WrongState, match="Contest it"):
        await history.undo()


async def test_an_undoing_brings_no_history_to_a_base_that_never_had_it(history):
    history.git("branch", "release")
    history.merge("fast-forward")

    for base in ("release", "unfetched"):
        with pytest.raises(WrongState, match="landed on another base"):
            await history.undo(base)


def test_a_commit_is_known_as_people_paste_it():
    for pasted in (
        " ABC123F\r\n",
        "`abc123f`,",
        "commit abc123f",
        "^abc123f",
        "https://forge.example/cafe/beef/commit/abc123f.patch",
        "<https://forge.example/cafe/beef/pull/1234/commits/abc123f?w=1#diff-0123abcd>",
    ):
        assert pasted_commit(pasted) == "abc123f", pasted
    for other in ("abc", "origin/beef", "beef~1", "beef^", "https://forge.example/cafe/beef/pull/1234"):
        assert pasted_commit(other) is None, other


def test_checks_do_not_vouch_for_what_was_merged_past_them():
    def caveat(*states, **facts):
        status = LandingStatus(checks=[RequiredCheck(name="test", state=state) for state in states], **facts)
        trees = dict.fromkeys(("tree", "confirmed_tree", "audited_tree"))
        return Landed(queue=7, status=status, commits=[], check_run=None, **trees).caveat

    assert caveat("passed", "waived") is caveat("passed", by_hand=True) is caveat(unchecked=True, by_hand=True) is None
    for states in ((), ("passed", "pending"), ("failed",)):
        assert "before the train saw its checks pass" in caveat(*states, by_hand=True)
    assert "not the tree that was checked" in caveat("passed", reasons=["Another tree."])
