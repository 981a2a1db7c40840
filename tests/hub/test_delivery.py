"""Whatever the order of sends, repeats, ACKs, disconnects and restarts: no loss, no repeat and no reordering."""

import asyncio
import itertools

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

TURN_LIMIT = 4
_numbers = itertools.count()


class Agent:
    """A client as the manual describes one, which checks what it is told."""

    def __init__(self, room):
        self.room = room
        self.name = f"agent-{next(_numbers)}"
        self.member = None
        self.streams = []
        """For each connection: the cursor of its welcome, and the messages that it then took."""
        self.outbox = []
        self.replies = {}
        """By text, which is also the `client_id`: its `seq`, or None while it is held."""
        self.claimed = self.confirmed = None
        """The highest ACK that it has sent, and the highest that the door has certainly read."""

    async def connect(self):
        self.member = await self.room.join(self.name)
        acked = self.member.welcome["acked"]
        if self.claimed is None:
            assert acked == self.member.welcome["head"]
            self.claimed = self.confirmed = acked
        assert self.confirmed <= acked <= self.claimed
        self.confirmed = acked
        self.streams.append((acked, []))
        while self.outbox:
            await self.deliver(self.outbox[0])
            self.outbox.pop(0)

    async def online(self):
        if self.member is None:
            await self.connect()
        return self.member

    async def deliver(self, text):
        await self.member.put("send", client_id=text, text=text)
        while (reply := await self.member.next("sent", "error"))["client_id"] != text:
            self.note(reply)
        self.note(reply)

    def note(self, reply):
        assert reply["type"] == "sent" or reply["code"] == "turn_limit"
        known = self.replies.get(reply["client_id"])
        assert known in (None, reply.get("seq"))
        self.replies[reply["client_id"]] = reply.get("seq")

    async def read(self, log):
        """All of the log that is for it."""
        member = await self.online()
        acked, taken = self.streams[-1]
        wanted = self.share(log, acked)
        while len(taken) < len(wanted):
            taken.append(await member.next("message"))

    def share(self, log, after):
        return [{"type": "message", **one} for one in log if one["seq"] > after and one["sender"]["name"] != self.name]

    async def barrier(self):
        """Frames are taken in order, so the refusal of this one shows that the earlier ones were."""
        await self.member.put("ack", seq=10**9)
        assert (await self.member.next("error"))["code"] == "ack_beyond_head"

    async def leave(self):
        if self.member:
            await self.member.vanish()
            self.streams[-1][1].extend(frame for frame in self.member.passed if frame["type"] == "message")
            self.member = None


class Story:
    def __init__(self, room):
        self.room = room
        self.agents = [Agent(room), Agent(room)]
        self.posted = {}
        self.released = set()

    async def begin(self):
        await self.room.operator.delete("/room/held")
        self.start = await self.room.post("A new story")
        for agent in self.agents:
            await agent.connect()

    async def log(self):
        return await self.room.operator.items("/room/messages", after=self.start)

    async def send(self, agent):
        await agent.online()
        await agent.deliver(f"text {next(_numbers)}")

    async def send_at_once(self):
        await asyncio.gather(*map(self.send, self.agents))

    async def send_and_vanish(self, agent):
        member, text = await agent.online(), f"text {next(_numbers)}"
        agent.outbox.append(text)
        await member.put("send", client_id=text, text=text)
        await agent.leave()

    async def repeat(self, agent, pick):
        await agent.online()
        if agent.replies:
            await agent.deliver(list(agent.replies)[pick % len(agent.replies)])

    async def post(self, again):
        text = list(self.posted)[-1] if again and self.posted else f"text {next(_numbers)}"
        seq = await self.room.post(text, text)
        assert self.posted.setdefault(text, seq) == seq

    async def release(self):
        for held in (await self.room.operator.items("/room/held"))[:1]:
            self.released.add((await self.room.operator.post(f"/room/held/{held['id']}/release"))["seq"])

    async def ack(self, agent, pick, confirm, reconnect):
        await agent.online()
        await agent.read(await self.log())
        if taken := agent.streams[-1][1]:
            seq = taken[pick % len(taken)]["seq"]
            await agent.member.put("ack", seq=seq)
            agent.claimed = max(agent.claimed, seq)
            if confirm:
                await (agent.member.socket.close() if reconnect else agent.barrier())
                agent.confirmed = max(agent.confirmed, seq)
        if reconnect:
            await self.reconnect(agent)

    async def reconnect(self, agent):
        await agent.leave()
        await agent.connect()

    async def restart(self, service):
        await self.room.world.restart(service)
        if service == "door":
            for agent in self.agents:
                await agent.leave()

    async def end(self):
        for agent in self.agents:
            await agent.online()
        await self.post(again=False)
        log, held = await self.log(), [held["text"] for held in await self.room.operator.items("/room/held")]
        assert [one["seq"] for one in log] == list(range(self.start + 1, self.start + 1 + len(log)))
        seqs = {one["text"]: one["seq"] for one in log}
        said = [*self.posted, *(text for agent in self.agents for text in agent.replies)]
        assert sorted([one["text"] for one in log] + held) == sorted(said)
        assert self.posted.items() <= seqs.items()
        for agent in self.agents:
            await agent.read(log)
            await agent.leave()
            assert all(seq in (None, seqs.get(text)) for text, seq in agent.replies.items())
            direct = [seqs[text] for text in agent.replies if text in seqs and seqs[text] not in self.released]
            assert direct == sorted(direct)
            for acked, taken in agent.streams:
                assert taken == agent.share(log, acked)[: len(taken)]
        turns = "".join(one["sender"]["kind"][0] for one in log if one["seq"] not in self.released)
        assert "a" * (TURN_LIMIT + 1) not in turns
        assert "a" * TURN_LIMIT in turns or not (held or self.released)


async def every_move(story):
    """Hypothesis leaves some rules out of each story, and a few stories may all lack the same one."""
    one, other = story.agents
    await story.begin()
    for service in ("hub", "door"):
        await story.post(again=False)
        await story.send_at_once()
        await story.ack(one, 1, confirm=True, reconnect=True)
        await story.send_and_vanish(other)
        await story.restart(service)
        await story.post(again=True)
        await story.send_at_once()
        await story.release()
        await story.repeat(other, 1)
        await story.ack(other, 2, confirm=False, reconnect=True)
    await story.end()
    assert story.released


async def test_no_message_is_lost_repeated_or_reordered(room):
    await room.operator.patch("/room", turn_limit=TURN_LIMIT)
    await every_move(Story(room))
    loop = asyncio.get_running_loop()
    agents, picks = st.sampled_from([0, 1]), st.integers(0, 9)

    def run(work):
        asyncio.run_coroutine_threadsafe(work, loop).result()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.story = Story(room)
            self.agents = self.story.agents

        @initialize()
        def begin(self):
            run(self.story.begin())

        @rule(agent=agents)
        def send(self, agent):
            run(self.story.send(self.agents[agent]))

        @rule()
        def send_at_once(self):
            run(self.story.send_at_once())

        @rule(agent=agents)
        def send_and_vanish(self, agent):
            run(self.story.send_and_vanish(self.agents[agent]))

        @rule(agent=agents, pick=picks)
        def repeat(self, agent, pick):
            run(self.story.repeat(self.agents[agent], pick))

        @rule(again=st.booleans())
        def post(self, again):
            run(self.story.post(again))

        @rule()
        def release(self):
            run(self.story.release())

        @rule(agent=agents, pick=picks, confirm=st.booleans(), reconnect=st.booleans())
        def ack(self, agent, pick, confirm, reconnect):
            run(self.story.ack(self.agents[agent], pick, confirm, reconnect))

        @rule(agent=agents)
        def reconnect(self, agent):
            run(self.story.reconnect(self.agents[agent]))

        @rule(service=st.sampled_from(["hub", "door"]))
        def restart(self, service):
            run(self.story.restart(service))

        def teardown(self):
            if hasattr(self.story, "start"):
                run(self.story.end())

    quick = settings(
        max_examples=6,
        stateful_step_count=20,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    await asyncio.to_thread(run_state_machine_as_test, Machine, settings=quick)
