"""An ACP agent's stream of updates, as whole transcript entries."""

import json
from collections.abc import Iterator
from typing import Any

from domo_contracts.transcripts import Entry, EntryKind
from domo_sandbox.harnesses.cli import text_of

_CHUNKS = {"agent_message_chunk": EntryKind.TEXT, "agent_thought_chunk": EntryKind.THINKING}
_HELD_CHARS = 1_000_000
_OPEN_CALLS = 1_000


class Updates:
    def __init__(self) -> None:
        self.last_words = ""
        self._message: tuple[EntryKind, object] = (EntryKind.TEXT, None)
        self._held = ""
        """A message is held until it is whole: a secret that is split over two entries would escape redaction."""
        self._calls: dict[str, dict[str, Any]] = {}
        """What is known so far of each call that has not ended. An update holds only what has changed."""
        self._shown: set[str] = set()

    def entries(self, update: dict[str, Any]) -> Iterator[Entry]:
        match update:
            case {"sessionUpdate": str(name), "content": content} if name in _CHUNKS:
                message = (_CHUNKS[name], update.get("messageId"))
                if message != self._message or len(self._held) > _HELD_CHARS:
                    yield from self.flush()
                self._message = message
                self._held += text_of(content)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call)}:
                yield from self.flush()
                yield from self._tool(call, update)
            case {"sessionUpdate": "plan", "entries": list(tasks)} if tasks:
                yield from self.flush()
                yield Entry(kind=EntryKind.THINKING, text="\n".join(map(_task, tasks)))

    def flush(self) -> Iterator[Entry]:
        kind, text, self._held = self._message[0], self._held.strip(), ""
        if text:
            self.last_words = text if kind == EntryKind.TEXT else self.last_words
            yield Entry(kind=kind, text=text)

    def _tool(self, call: str, update: dict[str, Any]) -> Iterator[Entry]:
        if len(self._calls) > _OPEN_CALLS:
            self._forget(next(iter(self._calls)))
        known = self._calls.setdefault(call, {})
        known |= {key: value for key, value in update.items() if value is not None}
        status = known.get("status")
        # A call may be announced while the model is still writing its input.
        if call not in self._shown and (known.get("rawInput") or known.get("content") or status != "pending"):
            self._shown.add(call)
            yield _call(call, known)
            if status not in ("completed", "failed"):
                known.pop("content", None)
        if status in ("completed", "failed"):
            self._forget(call)
            text = _content(known.get("content")) or _raw(known.get("rawOutput"))
            yield Entry(kind=EntryKind.TOOL_RESULT, text=text, call_id=call, failed=status == "failed")

    def _forget(self, call: str) -> None:
        del self._calls[call]
        self._shown.discard(call)


def _call(call: str, known: dict[str, Any]) -> Entry:
    title = str(known.get("title", ""))
    match known:
        case {"kind": "execute", "rawInput": {"command": str(command)}}:
            tool, text = "shell", command
        case {"kind": "execute"}:
            tool, text = "shell", _content(known.get("content")).removeprefix("$ ") or title
        case _:
            tool = str(known.get("name") or known.get("kind") or "other")
            text = "\n".join(filter(None, (title, _raw(known.get("rawInput")))))
    return Entry(kind=EntryKind.TOOL_CALL, text=text, tool=tool, call_id=call)


def _content(content: object) -> str:
    match content:
        case list(parts):
            return "\n".join(map(_content, parts))
        case {"type": "diff", "path": str(path), "newText": str(text)}:
            return f"{path}\n{text}"
        case {"content": block}:
            return text_of(block)
    return text_of(content)


def _raw(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""


def _task(task: object) -> str:
    match task:
        case {"content": str(text), "status": status}:
            return f"- [{'x' if status == 'completed' else ' '}] {text}"
    return ""
