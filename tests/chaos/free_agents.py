"""Agents outside the cage. Each books steps and pushes with real git, and talks in the room over its socket."""

import asyncio
import itertools
import json
from contextlib import suppress

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from tests.chaos.clients import Refused
from tests.support.repositories import GIT_ENV


class Booker:
    def __init__(self, client, door_url, folder, journal, dice):
        self._client, self._folder, self._journal, self._dice = client, folder, journal, dice
        self._repo = door_url.replace("://", f"://agent:{client.token}@") + "/git/shop.git"

    async def work(self):
        self._folder.mkdir()
        await self._git("init", "--quiet")
        while True:
            if free := (await self._client.get("/free"))["items"]:
                try:
                    booking = await self._client.post("/book", step=free[0]["step"], ttl_seconds=3600)
                except Refused:  # Another agent was quicker.
                    pass
                else:
                    await self._do(booking, free[0]["prompt"].split()[1])
            await asyncio.sleep(1)

    async def _do(self, booking, name):
        mine, branch = {"booking": booking["booking"]}, booking["branch"]
        await self._through_the_door("fetch", "--quiet", self._repo, branch)
        await self._git("checkout", "--quiet", "--detach", "FETCH_HEAD")
        if not (file := self._folder / "work" / name).exists():  # An earlier booker may have got that far.
            file.parent.mkdir(exist_ok=True)
            file.write_text("free\n")
            await self._git("add", "--all")
            await self._git("commit", "--quiet", "--message", f"Add {name}")
        commit = await self._git("rev-parse", "HEAD")
        await self._through_the_door("push", "--quiet", self._repo, f"HEAD:refs/heads/{branch}")
        self._journal.write("push", queue=booking["queue"], commit=commit)
        await self._client.post("/notes", text=f"Pushed {name} in booking {booking['booking']}.", **mine)
        if self._dice.random() < 0.2:
            await self._client.post("/book", step=booking["step"], ttl_seconds=1)  # And it walks away.
            await asyncio.sleep(2)
        else:
            brief = f"Did {name} in booking {booking['booking']}."
            await self._client.post("/deliver", brief=brief, commit=commit, artifacts=[f"work/{name}"], **mine)

    async def _through_the_door(self, *arguments):
        while True:
            try:
                return await self._git(*arguments)
            except ChildProcessError as error:
                self._journal.write("git", by=self._client.name, said=str(error))
            await asyncio.sleep(1)

    async def _git(self, *arguments):
        pipe = asyncio.subprocess.PIPE
        env = GIT_ENV | {"GIT_TERMINAL_PROMPT": "0"}
        process = await asyncio.create_subprocess_exec(
            "git", *arguments, cwd=self._folder, env=env, stdout=pipe, stderr=pipe
        )
        output, complaint = await process.communicate()
        if process.returncode:
            raise ChildProcessError(complaint.decode(errors="replace"))
        return output.decode().strip()


class Member:
    def __init__(self, client, door_url, journal):
        self._name, self._journal = client.name, journal
        self._url = door_url.replace("http", "ws", 1) + "/api/v1/room/ws"
        self._headers = {"Authorization": f"Bearer {client.token}"}
        self._socket = None
        self._unanswered = None
        self._answered = asyncio.Event()
        self.joined = asyncio.Event()
        self.heard = 0

    async def listen(self):
        while True:
            with suppress(OSError, WebSocketException):
                async with connect(self._url, additional_headers=self._headers, proxy=None) as socket:
                    async for text in socket:
                        await self._take(socket, json.loads(text))
            self._socket = None
            await asyncio.sleep(0.5)

    async def _take(self, socket, frame):
        match frame["type"]:
            case "welcome":
                self._journal.write("welcome", by=self._name, acked=frame["acked"])
                self._socket = socket
                self.joined.set()
                await self._send()
            case "message":
                self._journal.write("heard", by=self._name, seq=frame["seq"], text=frame["text"])
                self.heard = max(self.heard, frame["seq"])
                await socket.send(json.dumps({"type": "ack", "seq": frame["seq"]}))
            case "sent":
                self._journal.write("said", by=self._name, seq=frame["seq"], text=frame["client_id"])
                if frame["client_id"] == self._unanswered:
                    self._unanswered = None
                    self._answered.set()
            case "error" if frame["code"] not in ("unavailable", "replaced"):
                self._journal.write("surprise", what=f"The room told {self._name}: {frame}")

    async def _send(self):
        if self._socket and (text := self._unanswered):
            with suppress(OSError, WebSocketException):  # It goes again after the next welcome.
                await self._socket.send(json.dumps({"type": "send", "client_id": text, "text": text}))

    async def talk(self, calm):
        for number in itertools.count():
            self._answered.clear()
            self._unanswered = f"{self._name} says {number}"
            await self._send()
            await self._answered.wait()
            if calm.is_set():
                return
            await asyncio.sleep(1.5)
