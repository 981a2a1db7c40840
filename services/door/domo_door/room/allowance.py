"""How many frames a member may send."""

from domo_contracts import limits
from domo_contracts.errors import RateLimited

_FRAME_WEIGHT_BYTES = 32 * 2**10
"""A large frame counts as one more for each so many bytes, since it takes that much longer to read."""


class Flooding(Exception):
    """It went on after it had been refused a whole burst."""


class Allowance:
    """A token bucket. Refused frames are counted against it too, so only a pause refills it."""

    def __init__(self, now: float) -> None:
        self._left: float = limits.FRAME_BURST
        self._at = now

    def spend(self, size: int, now: float) -> None:
        self._left = min(limits.FRAME_BURST, self._left + (now - self._at) * limits.FRAMES_PER_SECOND)
        self._at = now
        allowed = self._left >= 1
        self._left -= 1 + min(size, limits.FRAME_BYTES) // _FRAME_WEIGHT_BYTES
        if self._left < -limits.FRAME_BURST:
            self._left = -limits.FRAME_BURST
            raise Flooding
        if not allowed:
            raise too_fast(1 - self._left)


def too_fast(debt: float) -> RateLimited:
    return RateLimited(
        f"More than {limits.FRAMES_PER_SECOND} frames a second. This one had no effect: wait, and send it again.",
        retry_after=1 + int(debt / limits.FRAMES_PER_SECOND),
    )
