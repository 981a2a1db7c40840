"""What the train writes on a forge. Titles and briefs are others' text: they mention nobody and close nothing."""

import re

from domo_contracts.landings import LandingRequest
from domo_contracts.values import CONTROLS, gist
from domo_runtime.prompting import fenced
from domo_train.landings.trailers import with_trailer

_LIVE = re.compile(r"(?i)(?<=[@#!])(?=\w)|(?<=\bgh)(?=-\d)|(?<=:/)(?=/)")
"""Where a word joiner, which has no width, disarms a mention or a reference to an issue."""
_CLOSING = re.compile(
    r"(?ai)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)([:\s]*+)"
    r"(?=(?:[\w.-]{1,100}/[\w.-]{1,100})?[#!]\d|gh-\d|https?://\S{1,300}/(?:issues|pulls?)/\d)"
)
_SKIPPING = re.compile(r"(?aim)\[(skip[ -]ci|ci[ -]skip|no ci|skip actions|actions skip)\]|^(skip-checks: ?true)")
_TITLE_CHARS = 240


def without_commands(message: str) -> str:
    """A commit's message that closes no issue and skips no CI. It stays in the history, so nothing hidden is added."""
    message = _CLOSING.sub(lambda found: f"{found[1]}{found[2] or ' '}issue ", message)
    return _SKIPPING.sub(lambda found: f"({found[1] or found[2]})", message)


def _inert(text: str) -> str:
    return _LIVE.sub("\u2060", CONTROLS.sub(" ", text))


def title(request: LandingRequest) -> str:
    # The number comes first, since a title that starts with `WIP:` makes a draft.
    return gist(f"Queue {request.queue}: {without_commands(_inert(request.title))}", _TITLE_CHARS)


def body(request: LandingRequest) -> str:
    parts = [f"Maggiordomo lands this for queue {request.queue}. The briefs of its steps:"]
    parts += [fenced(_inert(brief)) for brief in request.briefs]
    if request.issue:
        parts.append(f"Closes #{request.issue}")
    parts.append("The train rebases this branch, and merges it once it may. It stops if anyone else pushes to it.")
    return "\n\n".join(parts)


def merge_message(request: LandingRequest) -> str:
    """For a commit that the forge makes."""
    return with_trailer(title(request).encode(), request.queue).decode()
