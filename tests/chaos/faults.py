"""The faults, and the storm that draws them from a seed."""

import asyncio
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial

import psutil

from domo_runtime.loops import background
from tests.chaos.stack import DISK_MB, LEASE_SECONDS, SERVERS, SERVICES, send

POINTS = {
    "engine": """
        answering.queues.propose answering.queues.accept answering.queues.message answering.queues.cancel
        answering.queues.land answering.documents.write answering.cron.run answering.door.book answering.door.note
        answering.door.deliver answering.orders.claim answering.orders.end answering.orders.handed_over
        answering.transcripts.append answering.landings.check answering.landings.report answering.turns.ask
        answering.turns.release committed.queue.accepted committed.run.started committed.step.delivered
        committed.step.reviewed committed.queue.ready committed.queue.closed published consumed notifying notified
    """,
    "sandbox": "calling.orders.end heard.orders.end calling.orders.handed_over heard.orders.handed_over",
    "train": """
        pack_kept ref_moved committed.landing.moved calling.landings.report heard.landings.report heard.landings.check
        pushing pushed published
    """,
    "agora": """
        heard.turns.propose heard.turns.ask heard.turns.check heard.turns.question calling.turns.release
        heard.turns.release answering.pipelines.decide committed.pipeline.moved published
    """,
    "hub": "answering.socket.join answering.socket.say answering.socket.report answering.messages.post",
    "door": "heard.door.book heard.door.deliver heard.socket.say",
    "gateway": "heard.queues.propose heard.queues.accept heard.documents.write heard.messages.post",
    "vault": "answering.secrets.credential answering.secrets.run committed.vault.unlocked",
}
_AT_ONCE = 3
"""Faults that last, such as freezes, overlap up to this many."""
_PER_LANDING = 25
"""The storm holds its breath while fewer queues have landed. So a slow machine gets work done among the faults too."""


async def kill(part, storm, dice):
    """The process alone, as the kernel's out-of-memory killer does. Or with all below it, as a container ends."""
    victim, whole, down = storm.stack.parts[part], dice.random() < 0.5, dice.choice((0, 0, 0, 1, 3, LEASE_SECONDS + 2))
    processes = await storm.until(victim.processes)
    victim.down_seconds = down
    send(signal.SIGKILL, processes if whole else processes[:1])
    storm.struck(f"kill.{part}", whole=whole)


async def kill_backend(storm, dice):
    """PostgreSQL then ends every connection, and recovers from its log."""
    backends = await storm.until(lambda: storm.stack.parts["postgres"].processes()[1:])
    send(signal.SIGKILL, [dice.choice(backends)])
    storm.struck("kill.backend")


async def kill_everything(storm, _):
    processes = [process for part in storm.stack.parts.values() for process in part.processes()]
    send(signal.SIGSTOP, processes)  # So that none can react to another's death.
    send(signal.SIGKILL, processes)
    storm.struck("kill.everything")


async def freeze(part, storm, dice):
    seconds = _freeze_seconds(dice)
    processes = await storm.until(storm.stack.parts[part].processes)
    # A frozen service's workers and gits run on. PostgreSQL's work is all in its children.
    processes = processes if part == "postgres" else processes[:1]
    try:
        send(signal.SIGSTOP, processes)
        storm.struck(f"freeze.{part}", seconds=seconds)
        await asyncio.sleep(seconds)
    finally:
        send(signal.SIGCONT, processes)


def _freeze_seconds(dice):
    """The longest outlasts a lease, and a call's timeout."""
    return dice.choice((1, 1, 2, 3, 2 * LEASE_SECONDS))


async def wipe_jetstream(storm, _):
    processes = await storm.until(storm.stack.parts["nats"].processes)
    send(signal.SIGSTOP, processes)
    shutil.rmtree(storm.stack.disks["nats"].folder / "jetstream", ignore_errors=True)
    send(signal.SIGKILL, processes)
    storm.struck("wipe.jetstream")


async def fill(name, storm, dice):
    disk, seconds = storm.stack.disks[name], dice.choice((3, 5, 8))
    try:
        disk.top_up()
        storm.struck(f"fill.{name}", seconds=seconds)
        for _ in range(seconds * 5):
            await asyncio.sleep(0.2)
            disk.top_up()
    finally:
        disk.free()


async def at_point(part, point, storm, dice):
    """It stays armed until the load reaches it."""
    service, seconds = storm.stack.parts[part], _freeze_seconds(dice)
    number = signal.SIGKILL if dice.random() < 0.75 else signal.SIGSTOP
    armed, fired, draft = (service.points / name for name in (point, f"{point}.fired", f"{point}.draft"))
    draft.write_text(number.name)
    draft.rename(armed)
    try:
        await storm.until(fired.exists)
        fired.unlink()
        storm.struck(f"point.{part}.{point}", signal=number.name)
        if number == signal.SIGSTOP:
            await asyncio.sleep(seconds)
    finally:
        armed.unlink(missing_ok=True)
        if number == signal.SIGSTOP:
            send(signal.SIGCONT, service.processes()[:1])


_BLUNT = {
    **{f"{fault.__name__}.{part}": partial(fault, part) for fault in (kill, freeze) for part in (*SERVICES, *SERVERS)},
    **{f"fill.{name}": partial(fill, name) for name in DISK_MB},
    "kill.backend": kill_backend,
    "kill.everything": kill_everything,
    "wipe.jetstream": wipe_jetstream,
}
_AT_POINTS = {
    f"point.{part}.{point}": partial(at_point, part, point) for part, names in POINTS.items() for point in names.split()
}
FAULTS = _BLUNT | _AT_POINTS


def named(globs):
    return [name for name in FAULTS if any(fnmatch(name, glob) for glob in globs)]


def drawn(seed, globs):
    """For ever: blunt faults and points in turn. Each is drawn once before any of its sort is drawn again."""
    dice, names = random.Random(seed), named(globs)
    sorts = [sort for among in (_BLUNT, _AT_POINTS) if (sort := [name for name in names if name in among])]
    decks = [[] for _ in sorts]
    while True:
        for sort, deck in zip(sorts, decks, strict=True):
            if not deck:
                deck += dice.sample(sort, len(sort))
            yield deck.pop(), random.Random(dice.random())


class Storm:
    def __init__(self, stack, journal):
        self.stack, self._journal = stack, journal
        self.count = Counter()

    def struck(self, name, **facts):
        self.count[name] += 1
        self._journal.write("fault", name=name, **facts)
        if self.count.total() % 25 == 0:
            print(f"{self.count.total()} faults", flush=True)

    async def until(self, condition):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        return value

    async def rage(self, given, landed):
        """Until enough faults have struck, or the time is up. Then everything is thawed, freed and disarmed."""
        deadline, active = time.monotonic() + given.seconds, {}

        def is_over():
            return self.count.total() >= given.faults or time.monotonic() > deadline

        def may_go_on():
            lasting = sum(not active[name].done() for name in active.keys() & _BLUNT)
            return is_over() or (lasting < _AT_ONCE and self.count.total() // _PER_LANDING <= landed())

        async with background() as tasks:
            for name, dice in drawn(given.seed, given.only):
                await asyncio.sleep(given.pace * dice.uniform(0.2, 1.8))
                await self.until(may_go_on)
                if is_over():
                    break
                if name not in active or active[name].done():
                    self._journal.write("drawn", name=name)
                    active[name] = tasks.start(FAULTS[name](self, dice))
            if lasting := [active[name] for name in active.keys() & _BLUNT]:
                await asyncio.wait(lasting, timeout=2 * LEASE_SECONDS)

    async def keep_thawed(self):
        """After the storm. A service may have reached a point just as that was disarmed."""
        while True:
            for name in SERVICES:
                with suppress(psutil.NoSuchProcess):
                    if pid := self.stack.parts[name].pid():
                        psutil.Process(pid).resume()
            await asyncio.sleep(1)
