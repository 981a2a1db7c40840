"""Runs `codex login --device-auth` in the cage, with a home that is thrown away, and tells the vault how it goes.

If this process dies, Codex dies with it, the next start removes the home, and the vault misses the reports.
"""

import asyncio
import re
import uuid
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from domo_contracts.agents import Harness
from domo_contracts.errors import DomoError, LeaseLost, Unavailable
from domo_contracts.log_ins import (
    DEVICE_SECONDS,
    REPORT_DEVICE_LOG_IN,
    REPORT_SECONDS,
    CodexTokens,
    DeviceCode,
    DeviceOrder,
    DeviceReport,
    DeviceState,
    SignInFailed,
)
from domo_contracts.values import Model, WithToken, gist
from domo_runtime import logs
from domo_runtime.bus import Bus, Incoming
from domo_runtime.loops import Tasks
from domo_sandbox.cage.cages import CannotLaunch, Job, SupervisorKilled
from domo_sandbox.cage.network import server_of
from domo_sandbox.cage.policy import Policy
from domo_sandbox.grounds import Grounds
from domo_sandbox.harnesses import programs
from domo_sandbox.harnesses.driver import RunRefused
from domo_sandbox.harnesses.model_server import ports_of
from domo_sandbox.proxying import proxy_variables
from domo_sandbox.workspaces import folders

_CODE_SECONDS = 30
_OUTPUT_BYTES = 2**16
_LOG_IN = '"$@" >&2 && cat "$HOME/.codex/auth.json"'
"""Standard output then holds the tokens and nothing else, and we open no file of the cage's."""
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PROMPT = re.compile(r"^\s+(https?://\S+)\n.*?one-time code.*?\n\s+(\S+)\n", re.MULTILINE | re.DOTALL)


class _AuthFile(Model):
    tokens: CodexTokens


async def begin(bus: Bus, grounds: Grounds, tasks: Tasks, _: Incoming, request: WithToken[DeviceOrder]) -> DeviceCode:
    log_in = _DeviceLogIn(bus, grounds, request)
    following = tasks.start(log_in.follow())
    done, _pending = await asyncio.wait(
        [log_in.code, following], timeout=_CODE_SECONDS, return_when=asyncio.FIRST_COMPLETED
    )
    if log_in.code in done:
        return log_in.code.result()
    following.cancel()
    why = following.result().detail if done else f"Codex showed no code in {_CODE_SECONDS} seconds. {log_in.said()}"
    raise SignInFailed(f"The log-in did not begin on sandbox {grounds.settings.sandbox_name}. {why}")


class _DeviceLogIn:
    def __init__(self, bus: Bus, grounds: Grounds, request: WithToken[DeviceOrder]) -> None:
        self._bus = bus
        self._grounds = grounds
        self._token, self._order = request.token, request.body
        self._auth, self._output = b"", b""
        self.code: asyncio.Future[DeviceCode] = asyncio.get_running_loop().create_future()

    async def follow(self) -> DeviceReport:
        folder = self._grounds.folder / "scratch" / f"log-in-{uuid.uuid4().hex}"
        try:
            outcome = await self._run(await asyncio.to_thread(self._job, folder))
        except (RunRefused, CannotLaunch, SupervisorKilled, LeaseLost) as error:
            outcome = DeviceReport(state=DeviceState.FAILED, detail=str(error))
        finally:
            await folders.remove(folder)
        if self.code.done():
            with suppress(LeaseLost, Unavailable):
                await self._conclude(outcome)
        return outcome

    def said(self) -> str:
        lines = self._text().strip().splitlines()
        return f"Codex said: {gist(lines[-1], 500)}" if lines else "Codex said nothing."

    def _job(self, folder: Path) -> Job:
        home, tmp, given = folder / "home", folder / "tmp", folders.make_ours(folder / "given")
        folders.make_workers(home)
        folders.make_workers(tmp)
        codex = programs.locate_cli(Harness.CODEX, self._order.command, given)
        arguments = (
            *("login", "--device-auth", f"--experimental_issuer={self._order.issuer}"),
            *("--config=analytics.enabled=false", "--config=cli_auth_credentials_store=file"),
        )
        settings = self._grounds.settings
        egress = frozenset({server_of(settings.egress_url)})
        return Job(
            ("/bin/sh", "-c", _LOG_IN, "codex", *codex.argv, *arguments),
            Policy(home, home, tmp, (given, *codex.read_paths), (home, tmp), self._grounds.private, codex.path),
            settings.network()._replace(connect=frozenset(ports_of(self._order.issuer)), servers=egress),
            proxy_variables(settings, self._token),
        )

    async def _run(self, job: Job) -> DeviceReport:
        async with self._grounds.cages.started(job, self._take_auth, self._take_output) as codex:
            while not await codex.exits_within(REPORT_SECONDS):
                with suppress(Unavailable):
                    await self._report(DeviceReport(state=DeviceState.WAITING))
        if codex.exit_code:
            return self._failure()
        try:
            tokens = _AuthFile.model_validate_json(self._auth).tokens
        except ValidationError:
            return DeviceReport(state=DeviceState.FAILED, detail="Codex ended, but saved no log-in that we can read.")
        logs.conceal(tokens.id_token, tokens.access_token, tokens.refresh_token)
        return DeviceReport(state=DeviceState.DONE, tokens=tokens)

    def _failure(self) -> DeviceReport:
        """Codex passes on the server's status, but not its reason."""
        said = self.said()
        if self.code.done() and re.search(r"timed out after|status 410", said):
            return DeviceReport(state=DeviceState.EXPIRED)
        if self.code.done() and re.search(r"status 40\d", said):
            return DeviceReport(state=DeviceState.REFUSED, detail=f"OpenAI refused the log-in. {said}")
        return DeviceReport(state=DeviceState.FAILED, detail=said)

    async def _conclude(self, outcome: DeviceReport) -> None:
        try:
            await self._report(outcome, patience=DEVICE_SECONDS)
        except (LeaseLost, Unavailable):
            raise
        except DomoError as error:
            await self._report(DeviceReport(state=DeviceState.FAILED, detail=f"It could not be kept. {error.detail}"))

    async def _report(self, report: DeviceReport, patience: float = 0) -> None:
        request = WithToken[DeviceReport](token=self._token, body=report)
        await self._bus.call(REPORT_DEVICE_LOG_IN, request, patience=patience)

    def _take_auth(self, data: bytes) -> None:
        self._auth = (self._auth + data)[:_OUTPUT_BYTES]

    def _take_output(self, data: bytes) -> None:
        self._output = (self._output + data)[-_OUTPUT_BYTES:]
        if not self.code.done() and (found := _PROMPT.search(self._text())):
            self.code.set_result(DeviceCode(link=found[1], code=found[2]))

    def _text(self) -> str:
        return _COLOUR.sub("", self._output.decode(errors="replace"))
