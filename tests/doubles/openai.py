"""OpenAI's Responses API, as far as Codex uses it."""

import json
import uuid

from tests.doubles.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fail, Mcp, Request, Run, Say, Use

PATH = "/v1/responses"
WRONG_KEY = Fail(401, "Incorrect API key provided.", "invalid_api_key")
TOO_LONG = Fail(400, "Your input exceeds the context window of this model.", "context_length_exceeded")


def parse(body, headers):
    prompt, results, tools = "", [], list(body.get("tools", ()))
    for item in body["input"]:
        if item.get("role") == "user":
            prompt, results = _text(item["content"]), []
        elif item["type"].endswith("_call_output"):
            results.append(_text(item["output"]))
        tools += item.get("tools", ())
    names = [inner.get("name", inner["type"]) for tool in tools for inner in tool.get("tools", [tool])]
    return Request(body, headers, headers.get("thread-id"), prompt, results, names)


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def out_of_quota(quota):
    if quota.subscription:
        window = {"used-percent": 100, "window-minutes": 300, "reset-at": quota.resets_at}
        headers = {f"x-codex-primary-{name}": value for name, value in window.items()}
        more = {"resets_at": quota.resets_at}
        return Fail(429, "The usage limit has been reached", "usage_limit_reached", headers, more)
    return Fail(429, "You exceeded your current quota, please check your plan.", "insufficient_quota")


def error(failure):
    kind = failure.type or ("server_error" if failure.status >= 500 else "invalid_request_error")
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.type, **failure.more}}


def events(reply, request):
    for item in _items(reply):
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield {"type": "response.completed", "response": {"id": f"resp_{uuid.uuid4().hex}", "usage": usage}}


def _items(reply):
    unique = uuid.uuid4().hex
    match reply:
        case Run(command):
            # Codex would otherwise come back after ten seconds, with the command still running.
            yield from _items(Use("exec_command", {"cmd": command, "yield_time_ms": 30_000}))
        case Mcp(tool, arguments, server):
            yield from (item | {"namespace": f"mcp__{server}"} for item in _items(Use(tool, arguments)))
        case Use(tool, str(text)):
            yield {"type": "custom_tool_call", "call_id": f"call_{unique}", "name": tool, "input": text}
        case Use(tool, arguments):
            yield {
                "type": "function_call",
                "call_id": f"call_{unique}",
                "name": tool,
                "arguments": json.dumps(arguments),
            }
        case Say(text, thinking):
            if thinking:
                yield {
                    "type": "reasoning",
                    "id": f"rs_{unique}",
                    "summary": [{"type": "summary_text", "text": thinking}],
                }
            content = [{"type": "output_text", "text": text}]
            yield {"type": "message", "role": "assistant", "id": f"msg_{unique}", "content": content}
