"""`domo up` for a benchmark, on free ports and with its vault unlocked."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from domo_cli.stack.ports import free_port

PASSPHRASE = "only for this benchmark"


@dataclass(frozen=True)
class Stack:
    process: psutil.Process
    port: int
    door_port: int
    start_seconds: float


@contextmanager
def running(folder: Path) -> Iterator[Stack]:
    port, door_port = free_port(), free_port()
    (folder / "passphrase").write_text(PASSPHRASE)
    options = ["--home", folder / "home", "--port", str(port), "--door-port", str(door_port)]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DOMO_PASSPHRASE_FILE": str(folder / "passphrase")}
    with httpx.Client(trust_env=False) as client:
        began = time.monotonic()
        process = psutil.Popen([sys.executable, "-m", "domo_cli", "up", *options], env=env, stdout=subprocess.DEVNULL)
        try:
            while True:
                if process.poll() is not None:
                    sys.exit("domo up ended.")
                with suppress(httpx.TransportError):
                    if client.get(f"http://127.0.0.1:{port}/readyz").is_success:
                        break
                time.sleep(0.05)
            yield Stack(process, port, door_port, time.monotonic() - began)
        finally:
            process.terminate()
            process.wait()
