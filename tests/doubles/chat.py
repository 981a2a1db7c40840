"""OpenAI's Chat Completions API, as far as Hermes uses it."""

import json
import uuid

from tests.doubles.openai import WRONG_KEY, error, out_of_quota
from tests.doubles.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Mcp, Request, Run, Say, Use

__all__ = ["PATH", "WRONG_KEY", "error", "events", "out_of_quota", "parse"]

PATH = "/v1/chat/completions"


def parse(body, headers):
    asked = max(index for index, message in enumerate(body["messages"]) if message["role"] == "user")
    prompt, *later = body["messages"][asked:]
    results = [message["content"] for message in later if message["role"] == "tool"]
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    return Request(body, headers, None, prompt["content"], results, tools)


def events(reply, request):
    chunk = {"type": "chunk", "id": f"chatcmpl-{uuid.uuid4().hex}", "model": request.body["model"]}
    for delta in _deltas(reply):
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    end = {"index": 0, "delta": {}, "finish_reason": "stop" if isinstance(reply, Say) else "tool_calls"}
    yield chunk | {"choices": [end], "usage": usage}


def _deltas(reply):
    match reply:
        case Run(command):
            yield from _deltas(Use("terminal", {"command": command}))
        case Mcp(tool, arguments, server):
            yield from _deltas(Use(f"mcp__{server}__{tool}", arguments))
        case Use(tool, arguments):
            function = {"name": tool, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            yield {"tool_calls": [call]}
        case Say(text, thinking):
            if thinking:
                yield {"reasoning_content": thinking}
            yield from ({"content": text[start : start + 5]} for start in range(0, len(text), 5))
