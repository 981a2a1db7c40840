"""The mixed load. Each strand begins new work until the storm is over, and ends when its work has."""

import asyncio
import itertools
import random
import uuid
from contextlib import suppress
from pathlib import Path

from domo_runtime import sample
from tests.chaos.clients import Client, Refused
from tests.chaos.free_agents import Booker, Member
from tests.chaos.stories import CAGED, FREE, Stories, checking, keep_reflog
from tests.support.operator import PASSPHRASE
from tests.support.repositories import bare_remote

CREDENTIAL = f"domo:forge-credential-{uuid.uuid4().hex}"
_SIDE_BY_SIDE = 4
_OTHER_STRANDS = ("free", "pipelines", "cron", "proposals", "writing", "room")
STRANDS = (*CAGED, *_OTHER_STRANDS)


class Load:
    def __init__(self, stack, http, journal, folder, seed):
        self._stack, self._http, self._journal, self._folder = stack, http, journal, folder
        self._dice = random.Random(f"load {seed}")
        self.operator = Client("operator", stack.url, http, journal)
        self.stories = Stories(self.operator, journal, folder / "remotes")
        self._members, self._bookers = [], []
        self.calm = asyncio.Event()

    async def prepare(self, host, hooks):
        op, folder = self.operator, self._folder
        while (await op.get("/vault"))["state"] != "unlocked":  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        op.token = (await op.post("/session", passphrase=PASSPHRASE))["token"]
        await op.change("PATCH", "/settings", min_free_mb=8, external_slots=3)
        await op.change("PATCH", "/room", turn_limit=10**6)
        await op.change("PUT", "/secrets/forge", value=CREDENTIAL)
        await op.change("PUT", "/secrets/key", value="the worker's own key")
        await op.change("PUT", "/notifications/phone", url=hooks.url("phone"))

        for name in ("shop", "notes"):
            await keep_reflog(remote := bare_remote(folder / "remotes" / f"{name}.git"))
            self._journal.write("remote", project=name, path=str(remote))
        common = {"landing": "auto", "min_docs": []}
        shop = {"repo": f"{host.url}/shop.git", "credential": "forge", "check": checking("test ! -e broken")}
        await op.post("/projects", name="shop", **shop, **common)
        await op.post("/projects", name="notes", repo=str(folder / "remotes/notes.git"), **common)

        (bait := folder / "bait").mkdir()
        (bait / "file").touch()
        bait.chmod(0o777)
        (bait / "file").chmod(0o666)
        worker = ["sh", str(Path(__file__).with_name("agent.sh")), f"in={folder}"]
        await op.post("/agents", name="worker", harness="command", command=worker, secrets={"KEY": "key"})
        for name, command in sample.AGORA_AGENTS.items():
            await op.post("/agents", name=name, harness="command", command=list(command))
        for name in ("ada", "bob"):
            client, door = Client(name, self._stack.door_url, self._http, self._journal), self._stack.door_url
            client.token = (await op.post("/agents", name=name, harness="remote"))["token"]
            self._members.append(Member(client, door, self._journal))
            self._bookers.append(Booker(client, door, folder / name, self._journal, random.Random(self._dice.random())))

    async def join(self, tasks):
        """The agents outlast the strands."""
        for work in (*(each.listen() for each in self._members), *(each.work() for each in self._bookers)):
            tasks.start(self._strand(work))
        for member in self._members:
            await member.joined.wait()

    async def run(self, wanted):
        stories = [name for name in CAGED if name in wanted]
        caged = self._rounds(lambda: self._dice.sample(stories, len(stories)))
        strands = [self._caged(caged) for _ in stories[:_SIDE_BY_SIDE]]
        strands += [getattr(self, f"_{name}")() for name in _OTHER_STRANDS if name in wanted]
        await asyncio.gather(*map(self._strand, strands))
        await self.operator.post("/room/messages", client_id="last", text="That is all.")

    def has_heard(self, seq):
        return all(member.heard >= seq for member in self._members)

    async def _strand(self, work):
        try:
            await work
        except Refused as refusal:
            self._journal.write("surprise", what=str(refusal))

    def _rounds(self, deck):
        """The first round is always played out, so that even the shortest run has every story."""
        yield from deck()
        while True:
            for card in deck():
                if self.calm.is_set():
                    return
                yield card

    async def _paced(self, seconds):
        """Numbers, that far apart, until the calm."""
        for number in itertools.count():
            yield number
            with suppress(TimeoutError):
                await asyncio.wait_for(self.calm.wait(), seconds)
                return

    async def _caged(self, names):
        for name in names:
            await self.stories.tell(name, CAGED[name])

    async def _free(self):
        async for _ in self._paced(1):
            await self.stories.tell("free", FREE)

    async def _pipelines(self):
        async for number in self._paced(1):
            await self.stories.pipeline(("fast", "standard")[number % 2])

    async def _cron(self):
        job = {"project": "shop", "name": "tick", "schedule": "* * * * *", "timezone": "UTC", "command": "ls"}
        path = f"/cron/{(await self.operator.post('/cron', **job))['id']}"
        async for _ in self._paced(25):
            with suppress(Refused):  # It is running.
                await self.operator.post(f"{path}/run")
        await self.operator.change("PATCH", path, enabled=False)

    async def _proposals(self):
        """Nobody accepts these."""
        async for _ in self._paced(45):
            await self.stories.propose("unaccepted", CAGED["plain"])

    async def _writing(self):
        async for number in self._paced(2):
            await self.operator.change("PUT", "/projects/notes/documents/diary", text=f"Entry {number}")
            await self.operator.post("/room/messages", client_id=str(number), text=f"The operator says {number}")

    async def _room(self):
        await asyncio.gather(*(member.talk(self.calm) for member in self._members))
