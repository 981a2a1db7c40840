"""Lends an agent's log-in to one run.

Codex renews its token through us and not through the door. So the transcript's redactor knows each token before the
worker does, and the run ends with the vault's own account of a failure, which Codex does not pass on.
"""

import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from domo_contracts.agents import Agent, Harness
from domo_contracts.errors import DomoError, VaultLocked
from domo_contracts.log_ins import (
    LEND_ACCESS,
    VARIABLES,
    Access,
    AccessWanted,
    SignInNeeded,
    TokenServerDown,
)
from domo_contracts.runs import EndCause
from domo_contracts.values import WithToken
from domo_runtime import logs
from domo_runtime.bus import Bus
from domo_runtime.redaction import Redactor
from domo_runtime.tokens import new_token
from domo_sandbox.harnesses.driver import Conclusion, RunRefused
from domo_sandbox.harnesses.log_in import LogIn, codex_log_in, remove_auth
from domo_sandbox.log_ins.token_server import serving_tokens

_PATIENCE_SECONDS = 20
_RENEWALS, _RENEWALS_SECONDS = 5, 600
"""A worker can ask too, and must not be able to wear out the operator's account."""
_CAUSES: Mapping[type[DomoError], EndCause] = {
    SignInNeeded: EndCause.SIGN_IN,
    TokenServerDown: EndCause.MODEL_UNAVAILABLE,
    VaultLocked: EndCause.VAULT_LOCKED,
}


class _Borrower:
    """One run's line to the vault."""

    def __init__(self, bus: Bus, ticket: str, redactor: Redactor) -> None:
        self._bus = bus
        self._ticket = ticket
        self._redactor = redactor
        self._access: Access | None = None
        self._renewed: deque[float] = deque(maxlen=_RENEWALS)
        self.failure: Conclusion | None = None
        """Of the latest request."""

    async def fresh(self) -> Access:
        """Each call after the first tells the vault that the token before will not do."""
        if self._access and len(self._renewed) == _RENEWALS and time.monotonic() - self._renewed[0] < _RENEWALS_SECONDS:
            return self._access
        wanted = AccessWanted(spent=self._access.access_token if self._access else None)
        request = WithToken[AccessWanted](token=self._ticket, body=wanted)
        if self._access:
            self._renewed.append(time.monotonic())
        try:
            self._access = await self._bus.call(LEND_ACCESS, request, patience=_PATIENCE_SECONDS)
        except DomoError as error:
            self.failure = Conclusion(_CAUSES.get(type(error), EndCause.LOST), error.detail)
            raise
        self.failure = None
        logs.conceal(self._access.access_token, self._access.id_token)
        self._redactor.add(self._access.access_token, self._access.id_token)
        return self._access


class Loan:
    def __init__(self, agent: Agent, secrets: Mapping[str, str], borrower: _Borrower) -> None:
        self._agent = agent
        self._borrower = borrower
        self.signed_in = VARIABLES.get(agent.harness) in secrets
        withheld = VARIABLES[Harness.CODEX] if self.signed_in else None
        self.secrets = {name: value for name, value in secrets.items() if name != withheld}
        """For the run's environment."""
        self.log_in: LogIn | None = None

    def explained(self, conclusion: Conclusion) -> Conclusion:
        """A driver knows only keys, and what the CLI says."""
        failure = self._borrower.failure
        if failure and conclusion.cause in (EndCause.FAILED, EndCause.SIGN_IN, EndCause.MODEL_UNAVAILABLE):
            return replace(conclusion, cause=failure.cause, detail=_with_remedy(failure, self._agent))
        if self.signed_in and conclusion.cause == EndCause.SIGN_IN:
            _, said, words = (conclusion.detail or "").partition(" said: ")
            ours = f"The model server refused the log-in of agent {self._agent.name}. {_remedy(self._agent)}"
            return replace(conclusion, detail=f"{ours} The CLI said: {words}" if said else ours)
        return conclusion


def _remedy(agent: Agent) -> str:
    return f"Sign in again: `domo agents sign-in {agent.name}`."


def _with_remedy(failure: Conclusion, agent: Agent) -> str:
    return f"{failure.detail} {_remedy(agent)}" if failure.cause == EndCause.SIGN_IN else failure.detail or ""


@asynccontextmanager
async def lent(
    agent: Agent, secrets: Mapping[str, str], bus: Bus, ticket: str, redactor: Redactor, home: Path
) -> AsyncIterator[Loan]:
    """May raise `RunRefused`. An agent that is not signed in keeps its secrets as they are."""
    borrower = _Borrower(bus, ticket, redactor)
    loan = Loan(agent, secrets, borrower)
    async with AsyncExitStack() as stack:
        if loan.signed_in and agent.harness == Harness.CODEX:
            try:
                access = await borrower.fresh()
            except DomoError:
                assert borrower.failure
                raise RunRefused(borrower.failure.cause, _with_remedy(borrower.failure, agent)) from None
            stand_in = new_token("refresh")
            redactor.add(stand_in)
            url = await stack.enter_async_context(serving_tokens(stand_in, borrower.fresh))
            stack.callback(remove_auth, home)
            loan.log_in = codex_log_in(access, stand_in, url, agent.base_url)
        yield loan
