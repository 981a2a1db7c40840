"""What a notification says."""

import re

from domo_contracts.queues import HoldKind
from domo_contracts.values import CONTROLS, gist
from domo_engine.inbox import subject_title
from domo_engine.models import InboxRow, QueueRow
from domo_engine.notifications.courier import Message

_LIVE = re.compile(r"(?<=\])(?=\()|(?<=<)(?=@)|(?<=@)(?=everyone|here)")
"""Discord renders even plain text. A space of no width there disarms disguised links and mentions."""
_HEADLINES = {
    "proposal": "is proposed",
    HoldKind.STEP_CAP: "has reached its step cap",
    HoldKind.QUESTION: "has a question",
    HoldKind.CONFIRM: "is ready to land",
    HoldKind.DECISION: "waits for your decision",
    HoldKind.WAIVER: "waits for a required check",
    HoldKind.REVIEW: "waits for a review on the forge",
    HoldKind.FAILED: "has failed",
    HoldKind.BUDGET: "has used up a budget",
    HoldKind.VAULT_LOCKED: "waits for the locked vault",
}


def message_about(item: InboxRow, queue: QueueRow | None, url: str) -> Message:
    if item.title:
        return _message(item.title, gist(item.detail, 300), url + (item.link or "/ui"))
    if queue is None:
        return _message(subject_title(item), *(gist(part, 300) for part in item.detail.rsplit("\n\n", 1)), f"{url}/ui")
    lines = (f"{queue.project.name}: {queue.title}", gist(item.detail, 300), f"{url}/ui/queues/{queue.id}")
    return _message(f"Queue {queue.id} {_HEADLINES[item.kind]}", *lines)


def _message(title: str, *lines: str) -> Message:
    return Message(title, "\n".join(_LIVE.sub("\u200b", CONTROLS.sub(" ", line)) for line in lines))
