"""Tells whether a run failed because of egress. What a program says of a failed call cannot be relied on."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import httpx
from pydantic import ValidationError

from domo_contracts import limits
from domo_contracts.errors import Unavailable
from domo_contracts.relay import LAST_CALL_PATH, LastCall
from domo_contracts.runs import EndCause
from domo_runtime.loops import backoff
from domo_sandbox.harnesses.driver import Conclusion, RunRefused

_SECONDS = 10
_MAY_BE_OURS = (EndCause.FAILED, EndCause.SIGN_IN, EndCause.QUOTA, EndCause.MODEL_UNAVAILABLE, EndCause.SILENT)


@dataclass(frozen=True, repr=False)
class Witness:
    """Asks over HTTP, since of several copies of egress only the one that the worker calls knows."""

    egress_url: str
    token: str
    """The run's stand-in. Or its password for the proxy, with which it learns of restarts alone."""
    boot: str

    @classmethod
    async def begin(cls, egress_url: str, token: str, notice: Callable[[str], None]) -> Self:
        """Waits for egress, and says so. After too long the run is lost, so a wrong address ends in the inbox."""
        delays, deadline, told = backoff(), time.monotonic() + limits.EGRESS_WAIT_SECONDS, False
        while True:
            try:
                return cls(egress_url, token, (await _last_call(egress_url, token)).boot)
            except Unavailable as error:
                if not told:
                    notice(f"{error.detail} Waiting for it.")
                    told = True
                if time.monotonic() >= deadline:
                    raise RunRefused(EndCause.LOST, error.detail) from None
                await asyncio.sleep(next(delays))

    async def explained(self, conclusion: Conclusion) -> Conclusion:
        if conclusion.cause not in _MAY_BE_OURS:
            return conclusion
        try:
            last = await _last_call(self.egress_url, self.token)
        except Unavailable as error:
            return replace(conclusion, cause=EndCause.LOST, detail=error.detail, resets_at=None)
        if last.refusal:
            return replace(conclusion, cause=last.refusal.cause, detail=last.refusal.detail, resets_at=None)
        if last.boot != self.boot and not last.made:
            detail = "Egress, the run's way to the network, was restarted."
            return replace(conclusion, cause=EndCause.LOST, detail=detail, resets_at=None)
        return conclusion


async def _last_call(egress_url: str, token: str) -> LastCall:
    try:
        # Egress speaks plain HTTP, and loading the certificates would take longer than the request.
        async with httpx.AsyncClient(base_url=egress_url, timeout=_SECONDS, trust_env=False, verify=False) as http:
            reply = await http.get(LAST_CALL_PATH, headers={"Authorization": f"Bearer {token}"})
            return LastCall.model_validate_json(reply.raise_for_status().content)
    except (httpx.HTTPError, ValidationError) as error:
        raise Unavailable(f"Egress, the run's way to the network, does not answer at {egress_url}.") from error
