"""A small ACP agent on the SDK. Its prompt names what it does, and its sessions are files in its home."""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]


def text(words):
    return schema.TextContentBlock(type="text", text=words)


def model_option(current):
    choices = [{"value": name, "name": name} for name in ("small", "large")]
    return [
        schema.SessionConfigOptionSelect(
            type="select", id="llm", name="Model", category="model", current_value=current, options=choices
        )
    ]


class Agent:
    def __init__(self):
        self.seen = {"model": "small"}
        self.cancelled = asyncio.Event()

    def on_connect(self, client):
        self.client = client

    async def initialize(self, client_capabilities, **_):
        self.seen["capabilities"] = client_capabilities.model_dump(include={"fs", "terminal"}, exclude_none=True)
        full = "--plain" not in sys.argv
        able = schema.AgentCapabilities(load_session=full, mcp_capabilities=schema.McpCapabilities(http=full))
        return schema.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=able)

    def open(self, session, servers):
        self.session, self.history = session, Path.home() / session
        self.seen["servers"] = [[server.name, server.url, server.headers[0].value] for server in servers]

    async def new_session(self, mcp_servers, **_):
        self.open(f"ses_{uuid.uuid4().hex}", mcp_servers)
        self.history.touch()
        return schema.NewSessionResponse(session_id=self.session, config_options=model_option("small"))

    async def load_session(self, session_id, mcp_servers, **_):
        self.open(session_id, mcp_servers)
        if not self.history.exists():
            raise acp.RequestError.resource_not_found(session_id)
        await self.say("This is replayed.")
        return schema.LoadSessionResponse(config_options=model_option("small"))

    async def set_config_option(self, value, **_):
        if value not in ("small", "large"):
            raise acp.RequestError.invalid_params({"model": value})
        self.seen["model"] = value
        return schema.SetSessionConfigOptionResponse(config_options=model_option(value))

    async def cancel(self, **_):
        self.cancelled.set()

    async def send(self, update):
        await self.client.session_update(session_id=self.session, update=update)

    async def say(self, words):
        await self.send(schema.AgentMessageChunk(session_update="agent_message_chunk", content=text(words)))

    async def progress(self, call, **changed):
        await self.send(schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=call, **changed))

    async def prompt(self, prompt, **_):
        with self.history.open("a") as history:
            history.write(f"{prompt[0].text}\n")
        self.seen["history"] = self.history.read_text().split()
        reason = await getattr(self, f"do_{prompt[0].text}")() or "end_turn"
        cost = schema.Cost(amount=0.25 * len(self.seen["history"]), currency="USD")
        await self.send(schema.UsageUpdate(session_update="usage_update", used=1, size=2, cost=cost))
        usage = schema.Usage(
            total_tokens=115, input_tokens=60, cached_read_tokens=40, output_tokens=10, thought_tokens=5
        )
        return schema.PromptResponse(stop_reason=reason, usage=usage)

    async def do_tell(self):
        await self.say(json.dumps(self.seen))

    async def do_work(self):
        for chunk in ("Let me ", "think."):
            await self.send(schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=text(chunk)))
        for call, kind, given in (("one", "execute", {"command": "ls"}), ("two", "edit", {"path": "a.txt"})):
            known = {"tool_call_id": call, "title": f"Call {call}"}
            await self.send(schema.ToolCallStart(session_update="tool_call", kind=kind, status="pending", **known))
            await self.progress(call, raw_input=given)
            asked = schema.ToolCallUpdate(**known)
            answer = await self.client.request_permission(session_id=self.session, tool_call=asked, options=OPTIONS)
            chosen = answer.outcome.option_id
            status = "completed" if chosen.startswith("allow") else "failed"
            await self.progress(call, content=[schema.ContentToolCallContent(type="content", content=text(chosen))])
            await self.progress(call, status=status)
        try:
            await self.client.read_text_file(session_id=self.session, path=str(self.history))
        except acp.RequestError as error:
            for letter in f"Reading through the client: {error}":
                await self.say(letter)

    async def do_wait(self):
        await self.say("Waiting.")
        Path("waiting").touch()
        await self.cancelled.wait()
        return "cancelled"

    async def do_crash(self):
        subprocess.Popen(["sleep", "1000"])  # noqa: ASYNC220  It keeps the pipes open.
        print("Out of memory", file=sys.stderr, flush=True)
        os._exit(7)

    async def do_sign_in(self):
        raise acp.RequestError.auth_required()


asyncio.run(acp.run_agent(Agent()))
