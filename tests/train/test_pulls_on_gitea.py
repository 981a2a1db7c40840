import pytest

from domo_train.landings import dispatcher
from tests.support.repositories import commit, git
from tests.support.waiting import eventually
from tests.train.yard import LINES

pytestmark = pytest.mark.slow


def menu(number, text):
    return {"menu.txt": LINES.replace(f"line {number}\n", f"{text}\n")}


async def test_three_queues_land_in_order_after_a_rebase_and_a_repaired_conflict(shop, gitea, monkeypatch):
    async def lands_once_checked(queue):
        before, candidate = gitea.tip(), (await shop.offered(queue))["candidate"]
        assert (gitea.tip(f"domo/{queue}"), gitea.tip()) == (candidate, before)
        gitea.set_status(candidate, "test")
        assert await shop.landed(queue) == candidate == gitea.tip()

    monkeypatch.setattr(dispatcher, "_FIRST_POLL_SECONDS", 0.2)
    gitea.protect(checks=["test"])
    await shop.open_on(gitea)
    first, rebased, conflicting = await shop.work(menu(3, "tea"), menu(20, "milk"), menu(3, "coffee"))
    await lands_once_checked(first)
    await lands_once_checked(rebased)

    repair, workspace = await shop.order(), shop.workspace(conflicting)
    assert ("menu.txt" in repair.task.prompt, gitea.tip()[:12] in repair.task.prompt) == (True, True)
    await shop.git(workspace, "fetch", shop.url(repair), "main")
    git(workspace, "reset", "--quiet", "--hard", "FETCH_HEAD")
    commit(workspace, {"menu.txt": (workspace / "menu.txt").read_text().replace("tea", "tea or coffee")})
    await shop.finish(repair)
    await lands_once_checked(conflicting)

    git(gitea.clone, "pull", "--quiet", "--ff-only", "origin", "main")
    trailers = git(gitea.clone, "log", "--reverse", "--format=%(trailers:key=Domo-Queue,valueonly)")
    assert list(map(int, trailers.split())) == [first, rebased, conflicting]
    assert {"tea or coffee", "milk"} <= set((gitea.clone / "menu.txt").read_text().splitlines())
    await eventually(lambda: "domo/" not in git(gitea.clone, "ls-remote", "--heads", "origin"))
    assert [pull["merged"] for pull in gitea.ask("GET", "/pulls?state=all")] == [True] * 3
