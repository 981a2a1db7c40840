"""Anthropic's Messages API, as far as Claude Code uses it."""

import json
import uuid

from tests.doubles.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fail, Mcp, Request, Run, Say, Use

PATH = "/v1/messages"
WRONG_KEY = Fail(401, "invalid x-api-key")
TOO_LONG = Fail(400, "prompt is too long: 1250000 tokens > 1000000 maximum")

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def parse(body, headers):
    prompt, results = "", []
    for message in body["messages"]:
        for block in _blocks(message["content"]) if message["role"] == "user" else ():
            if block["type"] == "tool_result":
                results.append("".join(part.get("text", "") for part in _blocks(block.get("content", ""))))
            elif block["type"] == "text" and not block["text"].lstrip().startswith("<system-reminder>"):
                prompt, results = block["text"], []
    tools = [tool["name"] for tool in body.get("tools", ())]
    return Request(body, headers, headers.get("x-claude-code-session-id"), prompt, results, tools)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def out_of_quota(quota):
    if not quota.subscription:
        return Fail(400, "Your credit balance is too low to access the Anthropic API.")
    window = {"status": "rejected", "reset": quota.resets_at, "representative-claim": "five_hour"}
    return Fail(429, headers={f"anthropic-ratelimit-unified-{name}": value for name, value in window.items()})


def error(failure):
    kind = failure.type or _ERROR_TYPES.get(failure.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


def events(reply, request):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message | {"model": request.body["model"]}}
    for index, (block, delta) in enumerate(_content(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "end_turn" if isinstance(reply, Say) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _content(reply):
    match reply:
        case Run(command):
            yield from _content(Use("Bash", {"command": command}))
        case Mcp(tool, arguments, server):
            yield from _content(Use(f"mcp__{server}__{tool}", arguments))
        case Use(tool, arguments):
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {}}
            yield block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        case Say(text, thinking):
            if thinking:
                block = {"type": "thinking", "thinking": "", "signature": "scripted"}
                yield block, {"type": "thinking_delta", "thinking": thinking}
            yield {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
