"""The trailer by which a landed commit names its queue."""

import re

from domo_contracts.landings import QUEUE_TRAILER

_CLAIMED = re.compile(rb"(?im)^[ \t]*%s[ \t]*:.*\n?" % QUEUE_TRAILER.encode())
_WRITTEN = re.compile(rb"(?m)^%s: (\d{1,18})\r?$" % QUEUE_TRAILER.encode())
_ENDS_IN_TRAILERS = re.compile(rb"\n\n(?:[A-Za-z0-9-]+: .*\n(?:[ \t].*\n)*)+\Z")


def with_trailer(message: bytes, queue: int) -> bytes:
    """Only the train may say which queue a commit is from, so any such line that the message has is dropped."""
    text = (_CLAIMED.sub(b"", message).strip() or b"Work of queue %d" % queue) + b"\n"
    # Git reads trailers from the last paragraph only, and a `Signed-off-by` must stay among them.
    gap = b"" if _ENDS_IN_TRAILERS.search(text) else b"\n"
    return b"%s%s%s: %d\n" % (text, gap, QUEUE_TRAILER.encode(), queue)


def claimed_queue(message: bytes) -> int | None:
    """Git's own reading of trailers will not do: it stops at a line of scissors, which a message may hold."""
    claims = _WRITTEN.findall(message)
    return int(claims[-1]) if claims else None
