"""What the train writes on a forge. Titles and briefs are others' text: they mention nobody and close nothing."""

import re

from domo_contracts.landings import LandingRequest
from domo_contracts.values import CONTROLS, gist
from domo_runtime.prompting import fenced
from domo_train.landings.trailers import with_trailer

_LIVE = re.compile(r"(?i)(?<=[@#!])(?=\w)|(?<=\bgh)(?=-\d)|(?<=:/)(?=/)")
"""Where a word joiner, which has no width, disarms a mention or a reference to an issue."""
_TITLE_CHARS = 240


def _inert(text: str) -> str:
    return _LIVE.sub("\u2060", CONTROLS.sub(" ", text))


def title(request: LandingRequest) -> str:
    # The number comes first, since a title that starts with `WIP:` makes a draft.
    return gist(f"Queue {request.queue}: {_inert(request.title)}", _TITLE_CHARS)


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
