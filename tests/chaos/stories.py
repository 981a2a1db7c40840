"""The operator's part of the load: queues that each take another way to their end, and pipelines."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass

from domo_runtime import sample
from tests.chaos.clients import Refused
from tests.support.repositories import git

ANSWER = "Go ahead, says the operator"
_OUTAGES = ("runs in a row broke off", "have not reached the train")
"""The holds that say no more than that the faults have gone on for long."""


@dataclass(frozen=True)
class Story:
    manners: tuple[str, ...]
    """One for each planned step: what agent.sh does in it."""
    added: tuple[str, ...] = ()
    """The origins of the steps that must follow."""
    outcome: str = "landed"
    project: str = "shop"
    role: str = "worker-external"
    short_by: int = 0
    """The cap is just enough, less this. So a step that is charged in error shows."""
    holds: tuple[str, ...] = ()


CAGED = {
    "plain": Story(("plain", "door")),
    "red": Story(("red",), added=("repair",)),
    "boast": Story(("boast",), added=("refusal",)),
    "question": Story(("ask",), added=("answer",), holds=("question",)),
    "unchecked": Story(("door",), project="notes", holds=("confirm",)),
    "capped": Story(("plain", "plain"), outcome="cancelled", short_by=1, holds=("step_cap",)),
    "failing": Story(("fail",), outcome="cancelled", holds=("failed",)),
    "cancelled": Story(("linger",), outcome="cancelled"),
}
FREE = Story(("free", "free"), role="free")


class Stories:
    def __init__(self, operator, journal, folder):
        self._op, self._journal, self._folder = operator, journal, folder
        self._numbers = itertools.count(1)
        self.landed = 0

    async def propose(self, name, story):
        title = f"{name}-{next(self._numbers)}"
        files = [f"{title}-{index}" for index in range(len(story.manners))]
        steps = [f"DO {file} {manner}" for file, manner in zip(files, story.manners, strict=True)]
        agent = {} if story is FREE else {"agent": "worker"}
        body = {"project": story.project, "title": title, "steps": steps, "role": story.role, **agent}
        return (await self._op.post("/queues", **body))["id"], files

    async def tell(self, name, story):
        queue, files = await self.propose(name, story)
        origins = [*("planned" for _ in files), *story.added]
        cap = len(origins) - story.short_by
        self._journal.write("story", name=name, queue=queue, files=files[:cap], origins=origins, outcome=story.outcome)
        await self._op.post(f"/queues/{queue}/accept", steps_cap=cap)
        await self._attend(queue, story.holds, story)

    async def pipeline(self, kind):
        """The sample's task, whose first solution passes the check and the review, and has a bug."""
        project = f"greeter-{next(self._numbers)}"
        remote = await sample.remote_in(self._folder / project)
        await keep_reflog(remote)
        self._journal.write("remote", project=project, path=str(remote))
        await self._op.post("/projects", name=project, repo=str(remote), check=checking(sample.CHECK), min_docs=[])
        body = {"project": project, "title": project, "task": sample.AGORA_TASK, "agents": list(sample.AGORA_AGENTS)}
        queue = (await self._op.post("/pipelines", kind=kind, **body))["queue"]
        self._journal.write("pipeline", queue=queue, audited=kind != "fast")
        await self._op.post(f"/queues/{queue}/accept", steps_cap=25)
        await self._attend(queue, ("decision",))

    async def _attend(self, number, expected, story=None):
        path, seen = f"/queues/{number}", set()
        while (queue := await self._op.get(path))["state"] != "closed":
            holds = {hold["kind"]: hold["detail"] for hold in queue["holds"] if hold["kind"] != "vault_locked"}
            with suppress(Refused):  # The queue has moved on meanwhile. The journal has the refusal.
                if story and "linger" in story.manners and queue["steps"][0]["notes"]:
                    await self._op.post(f"{path}/cancel")
                for kind, detail in holds.items():
                    if kind == "failed" and (queue["state"] == "paused") and self._is_outage(queue, detail):
                        self._journal.write("outage", queue=number, detail=detail)
                        await self._op.post(f"{path}/resume")
                    elif kind in expected and (kind != "failed" or "Giving up" in detail):
                        await self._settle(queue, kind)
                    elif (kind, detail) not in seen:
                        seen.add((kind, detail))
                        self._journal.write("hold", queue=number, hold=kind, detail=detail)
                        await self._op.post(f"{path}/{'resume' if kind == 'failed' else 'cancel'}")
                    else:
                        await self._op.post(f"{path}/cancel")
            await asyncio.sleep(1)
        self.landed += queue["outcome"] == "landed"

    def _is_outage(self, queue, detail):
        landing = queue["landing_status"] or {}
        return any(sign in detail for sign in _OUTAGES) or bool(landing.get("obstacle"))

    async def _settle(self, queue, hold):
        path = f"/queues/{queue['id']}"
        if hold == "question":
            await self._op.post(f"{path}/messages", text=f"{ANSWER} to {queue['title']}.")
        elif hold == "confirm":
            await self._op.post(f"{path}/land", commit=queue["head"])
        elif hold == "decision":
            await self._decide(queue["id"])
        else:
            await self._op.post(f"{path}/cancel")

    async def _decide(self, number):
        pipeline = await self._op.get(f"/pipelines/{number}")
        if question := pipeline["question"]:
            decision = {"action": "merge", "tree": question["tree"]}
            if "merge" not in question["actions"]:
                self._journal.write("hold", queue=number, hold="decision", detail=question["detail"])
                decision = {"action": "reject"}
            await self._op.post(f"/pipelines/{number}/decisions", question=question["key"], **decision)


def checking(command):
    """The check says for itself which tree it passed."""
    return f'{command} && echo "passed $(git rev-parse "HEAD^{{tree}}")"'


async def keep_reflog(remote):
    """The remote's own record of each move of its base."""
    await asyncio.to_thread(git, remote, "config", "core.logAllRefUpdates", "always")
