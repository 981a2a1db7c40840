"""One turn of an ACP agent: `client.py PLAN`, with the prompt on standard input, and events on standard output.

It runs in the cage, from a copy, and so imports nothing of ours. Each event is one line of JSON, with one of the keys
`session`, `update`, `refused`, `ended` and `failed`.
"""

import asyncio
import json
import logging
import os
import re
import shutil
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamEvent

_HANDSHAKE_SECONDS = 120
_EXIT_SECONDS = 3
_AFTER_REPLAY_SECONDS = 0.25


def emit(**event: object) -> None:
    print(json.dumps(event), flush=True)


class Unfit(Exception):
    """The agent answers, but cannot do what this stage needs."""


class Turn:
    """The agent's client. It offers no capability: the agent has its own tools, and the cage holds them."""

    def __init__(self, plan: dict[str, Any], process: asyncio.subprocess.Process) -> None:
        self.stage = "initialize"
        self._plan = plan
        self._session: str | None = None
        self._replayed = 0
        self._kinds: dict[str, str] = {}
        self._cancelled = False
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self), process.stdin, process.stdout, observers=[self._observe]
        )

    async def take(self, prompt: str) -> None:
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            offer = await self._agent.initialize(acp.PROTOCOL_VERSION, schema.ClientCapabilities())
        if offer.protocol_version != acp.PROTOCOL_VERSION:
            raise Unfit(f"It speaks version {offer.protocol_version} of the protocol, not {acp.PROTOCOL_VERSION}.")
        session, options = await self._open(offer.agent_capabilities or schema.AgentCapabilities())
        self._session = session
        emit(session=session)

        self.stage = "model"
        for option in options or ():
            if option.category == "model" and self._plan["model"] not in (None, option.current_value):
                await self._agent.set_config_option(option.id, session, self._plan["model"])

        self.stage = "prompt"
        answer = await self._agent.prompt(session, [schema.TextContentBlock(type="text", text=prompt)])
        emit(ended=answer.model_dump(mode="json", by_alias=True, exclude_none=True), replayed=self._replayed)

    async def _open(self, able: schema.AgentCapabilities) -> tuple[str, list[Any] | None]:
        place: dict[str, Any] = {"cwd": str(Path.cwd()), "mcp_servers": self._servers(able)}
        if (session := self._plan["session"]) is None:
            self.stage = "new"
            new = await self._agent.new_session(**place)
            return new.session_id, new.config_options
        self.stage = "load"
        if not able.load_session:
            raise Unfit("It cannot load sessions.")
        loaded = await self._agent.load_session(session_id=session, **place)
        # Some agents go on replaying the conversation after their answer, and nothing marks the end of that.
        seen = None
        while seen != self._replayed:
            seen = self._replayed
            await asyncio.sleep(_AFTER_REPLAY_SECONDS)
        return session, loaded.config_options

    def _servers(self, able: schema.AgentCapabilities) -> list[schema.HttpMcpServer]:
        door = self._plan["mcp"]
        if not door or not (door["anyway"] or (able.mcp_capabilities and able.mcp_capabilities.http)):
            return []
        token = schema.HttpHeader(name="Authorization", value=f"Bearer {os.environ[door['token_variable']]}")
        return [schema.HttpMcpServer(type="http", name=door["name"], url=door["url"], headers=[token])]

    async def cancel(self) -> bool:
        """Whether there is a turn, which the agent will now end by itself."""
        self._cancelled = True
        if self._session is None or self.stage != "prompt":
            return False
        await self._agent.cancel(self._session)
        return True

    def _observe(self, event: StreamEvent) -> None:
        """Unlike `session_update`, it sees each update in its order, and also those that the SDK's schema refuses."""
        match event.message:
            case {"method": "session/update", "params": {"update": dict(update)}} if self.stage == "prompt":
                if "kind" in update:
                    self._kinds[str(update.get("toolCallId"))] = str(update["kind"])
                emit(update=update)
            case {"method": "session/update", "params": {"update": {"content": _}}}:
                self._replayed += 1

    async def session_update(self, **_: Any) -> None:
        pass

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Nobody is there to ask, so the role decides."""
        refused = (tool_call.kind or self._kinds.get(tool_call.tool_call_id)) in self._plan["refused_kinds"]
        if refused:
            emit(refused=tool_call.title or tool_call.tool_call_id)
        wanted = ("reject_once", "reject_always") if refused else ("allow_once", "allow_always")
        choice = next((option for kind in wanted for option in options if option.kind == kind), None)
        if choice is None or self._cancelled:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        chosen = schema.AllowedOutcome(outcome="selected", option_id=choice.option_id)
        return schema.RequestPermissionResponse(outcome=chosen)


def reset_settings(plan: dict[str, Any]) -> None:
    """The home is the worker's. What an earlier run left there must not configure this one."""
    for name in (*plan["remove"], *plan["files"]):
        path = Path.home() / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    for name, text in plan["files"].items():
        path = Path.home() / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for name, statement in plan["sql"].items():
        if (path := Path.home() / name).is_file():
            with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database, database:
                database.execute(statement)


async def pass_on(errors: asyncio.StreamReader, chatter: str | None) -> None:
    """The agent's standard error, without the lines that begin as its chatter does."""
    while not errors.at_eof():
        try:
            line = await errors.readuntil()
        except asyncio.IncompleteReadError as end:
            line = end.partial
        except asyncio.LimitOverrunError as long:
            line = await errors.readexactly(long.consumed)
        if not (chatter and re.match(chatter.encode(), line)):
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()


async def exit_of(process: asyncio.subprocess.Process) -> int:
    """`wait` would also wait for the pipes, which a daemon that the agent has left may keep open."""
    while process.returncode is None:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    return process.returncode


async def main(plan: dict[str, Any], prompt: str) -> None:
    pipe = asyncio.subprocess.PIPE
    os.environ["DOMO_PATH"] = os.environ["PATH"]
    try:
        reset_settings(plan)
        # In a session of its own, so that the SIGINT which stops a run reaches it as `session/cancel` alone.
        process = await asyncio.create_subprocess_exec(
            *plan["argv"], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        emit(failed="start", message=str(error))
        os._exit(1)
    assert process.stdin
    assert process.stderr
    turn = Turn(plan, process)
    taking, exiting = asyncio.create_task(turn.take(prompt)), asyncio.create_task(exit_of(process))
    passing = asyncio.create_task(pass_on(process.stderr, plan["chatter"]))
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)

    async def stop_when_told() -> None:
        await interrupted.wait()
        if not await turn.cancel():
            taking.cancel()

    stopping = asyncio.create_task(stop_when_told())
    await asyncio.wait([taking, exiting], return_when=asyncio.FIRST_COMPLETED)
    # What an agent wrote before it exited may still be in the pipe. One that lives gets time to save its session.
    await asyncio.wait([taking], timeout=_EXIT_SECONDS)
    process.stdin.close()
    await asyncio.wait([exiting], timeout=_EXIT_SECONDS)
    await asyncio.wait([passing], timeout=0.2)
    stopping.cancel()

    try:
        taking.result()
    except acp.RequestError as error:
        said = str(error) if error.data is None else f"{error} {json.dumps(error.data, ensure_ascii=False)}"
        emit(failed=turn.stage, message=said, code=error.code)
    except TimeoutError:
        emit(failed=turn.stage, message=f"It gave no answer in {_HANDSHAKE_SECONDS} seconds.")
    except (Unfit, ValueError) as error:
        emit(failed=turn.stage, message=str(error))
    except (ConnectionError, asyncio.InvalidStateError, asyncio.CancelledError):
        emit(failed=turn.stage, exit_code=process.returncode)
    # The cage ends whatever is left. Closing the loop would wait for it.
    os._exit(0)


if __name__ == "__main__":
    logging.disable()
    with suppress(KeyboardInterrupt):
        asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes()), sys.stdin.buffer.read().decode()))
