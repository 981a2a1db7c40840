"""What a notification says."""

import re

from domo_contracts.queues import HoldKind
from domo_contracts.values import CONTROLS, gist
from domo_engine.models import InboxRow, QueueRow
from domo_engine.notifications.courier import Message

_LIVE = re.compile(r"(?<=\])(?=\()|(?<=<)(?=@)|(?<=@)(?=everyone|here)")
"""Discord renders even plain text. A space of no width there disarms disguised links and mentions."""
_HEADLINES = {
    "proposal": "is proposed",
    HoldKind.STEP_CAP: "has reached its step cap",
    HoldKind.QUESTION: "has a question",
    HoldKind.CONFIRM: "is ready to land",
    HoldKind.FAILED: "has failed",
    HoldKind.QUOTA: "has run out of quota",
    HoldKind.SIGN_IN: "cannot sign in",
    HoldKind.VAULT_LOCKED: "waits for the locked vault",
}


def message_about(item: InboxRow, queue: QueueRow, url: str) -> Message:
    lines = (f"{queue.project.name}: {queue.title}", gist(item.detail, 300), f"{url}/ui/queues/{queue.id}")
    body = "\n".join(_LIVE.sub("\u200b", CONTROLS.sub(" ", line)) for line in lines)
    return Message(f"Queue {queue.id} {_HEADLINES[item.kind]}", body)
