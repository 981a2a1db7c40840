"""Each service as a process of its own, as Compose runs it."""

import asyncio
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx
import pytest

from domo_cli.stack.ports import free_port
from domo_cli.stack.wiring import local_url
from domo_runtime.lifecycle import CannotStart
from domo_runtime.program import read_settings
from domo_runtime.settings import ServiceSettings
from tests.support.environments import environment
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually
from tests.support.world import TRUSTED


@asynccontextmanager
async def program(name, env, *arguments):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", f"domo_{name}", *arguments, env=env, stdout=pipe, stderr=pipe
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


@pytest.mark.slow
async def test_every_service_runs_alone_and_the_first_link_is_in_no_log(wiring, tmp_path):
    envs = {name: environment(getattr(wiring, name)(), tmp_path / name) for name in TRUSTED}
    envs["sandbox"] = dict(wiring.sandbox().env)
    ports = {name: free_port() for name in envs}

    async def setup_code():
        async with program("vault", envs["vault"], "setup-code") as process:
            printed, _ = await process.communicate()
            assert process.returncode == 0
        return printed.decode().strip()

    async with AsyncExitStack() as stack, httpx.AsyncClient(trust_env=False, timeout=60) as http:
        processes = [
            await stack.enter_async_context(program(name, env | {"DOMO_METRICS_PORT": str(ports[name])}))
            for name, env in envs.items()
        ]

        async def all_healthy():
            with suppress(httpx.ConnectError):
                return all([(await http.get(f"http://127.0.0.1:{p}/healthz")).is_success for p in ports.values()])

        await eventually(all_healthy, within=180)
        code = await setup_code()
        setup = f"{local_url('127.0.0.1', wiring.options.port)}/api/v1/vault/setup"
        assert (await http.post(setup, json={"code": code, "passphrase": PASSPHRASE})).is_success
        assert await setup_code() == ""

        for process in processes:
            process.terminate()
        for process in processes:
            _, logged = await process.communicate()
            assert (process.returncode, b"domo_setup_" in logged) == (0, False), logged


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("NATS_URL", "", "DOMO_NATS_URL: Field required"),
        ("NATS_URL", "localhost:4222", "DOMO_NATS_URL: Give nats://HOST:PORT"),
        ("NATS_URL", "nats://a:port", "DOMO_NATS_URL: Port could not be cast"),
        ("NATS_URL", "nats://door:hunter2@a:1", "set DOMO_NATS_PASSWORD"),
        ("NATS_CA_FILE", "/no/such.pem", "DOMO_NATS_CA_FILE: Path does not point to a file"),
        ("METRICS_PORT", "70000", "DOMO_METRICS_PORT: Input should be less than"),
        ("LOG_LEVEL", "loud", "DOMO_LOG_LEVEL: Input should be 'debug'"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, tmp_path, name, value, told):
    good = {"SECRETS_DIR": str(tmp_path), "NATS_URL": " tls://a:1, tls://b:2,", "NATS_PASSWORD": "hunter2"}
    for setting, text in (good | {"LOG_LEVEL": "DEBUG", "METRICS_PORT": ""}).items():
        monkeypatch.setenv(f"DOMO_{setting}", text)
    assert read_settings(ServiceSettings).nats_url == "tls://a:1,tls://b:2"
    monkeypatch.setenv(f"DOMO_{name}", value)
    with pytest.raises(CannotStart, match=told) as refusal:
        read_settings(ServiceSettings)
    assert "hunter2" not in str(refusal.value)


CROWDED = """
import asyncio, contextlib, os, resource, signal
from domo_runtime.lifecycle import until_signalled

@contextlib.asynccontextmanager
async def service():
    print(len([os.dup(1) for _ in range(1500)]))
    signal.raise_signal(signal.SIGTERM)
    yield

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 2048))
asyncio.run(until_signalled(service()))
"""


def test_a_service_has_room_for_more_connections_than_a_shell_gives_it():
    assert subprocess.check_output([sys.executable, "-c", CROWDED], text=True) == "1500\n"
