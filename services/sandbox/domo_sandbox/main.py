"""The sandbox service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import structlog

from domo_contracts.calls import SANDBOX
from domo_contracts.log_ins import RUN_DEVICE_LOG_IN
from domo_contracts.orders import WAKE_TO_CLAIM, WAKE_TO_DISPOSE
from domo_contracts.runs import RunStopping
from domo_runtime.bus import connected
from domo_runtime.loops import background
from domo_sandbox.cage import facts
from domo_sandbox.grounds import cleared
from domo_sandbox.log_ins import device
from domo_sandbox.service import Sandbox
from domo_sandbox.settings import SandboxSettings

log = structlog.get_logger(__name__)


@asynccontextmanager
async def running(settings: SandboxSettings) -> AsyncIterator[Sandbox]:
    cage = await asyncio.to_thread(facts.inspect, settings, settings.network())
    if cage.problem:
        log.error("no worker can run", cause=cage.problem)
    if gaps := [protection.name for protection in cage.protections if not protection.enforced]:
        log.info("the cage leaves gaps, which `domo doctor` explains", gaps=", ".join(gaps))
    async with cleared(settings) as grounds, connected(SANDBOX, settings) as bus, background() as orders:
        sandbox = Sandbox(bus, grounds, cage, orders)
        for event in WAKE_TO_CLAIM:
            await bus.watch(event.subject(), sandbox.claiming.wake)
        for event in WAKE_TO_DISPOSE:
            await bus.watch(event.subject(), sandbox.disposing.wake)
        await bus.watch(RunStopping.subject(), sandbox.renewing.wake)
        await bus.serve(RUN_DEVICE_LOG_IN, partial(device.begin, bus, grounds, orders))
        await bus.report_ready()
        try:
            async with background(sandbox.claiming.run(), sandbox.renewing.run()):
                yield sandbox
        finally:
            await sandbox.shut_down()
