"""How long a warm `domo up` takes to be ready, and what the idle stack uses."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from domo_cli.stack.ports import free_port

STARTS = 5
IDLE_SECONDS = 60


@contextmanager
def running(folder: Path) -> Iterator[tuple[psutil.Process, float]]:
    port = free_port()
    options = ["--home", folder / "home", "--port", str(port), "--door-port", str(free_port())]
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
            yield process, time.monotonic() - began
        finally:
            process.terminate()
            process.wait()


def cpu_seconds(root: psutil.Process) -> float:
    """A process's children fields hold those that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in (root, *root.children(recursive=True)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "passphrase").write_text("only for this benchmark")
        starts = []
        for _ in range(STARTS):
            with running(folder) as (_, seconds):
                starts.append(seconds)
        with running(folder) as (root, seconds):
            first, warm = starts[0], [*starts[1:], seconds]
            before = cpu_seconds(root)
            time.sleep(IDLE_SECONDS)
            busy = (cpu_seconds(root) - before) / IDLE_SECONDS
            memory = sum(process.memory_full_info().pss for process in (root, *root.children(recursive=True)))
    print(f"first start   {first:.1f} s")
    print(f"warm start    {statistics.median(warm):.1f} s (median of {len(warm)}; slowest {max(warm):.1f} s)")
    print(f"idle memory   {memory / 1e6:.0f} MB (PSS, servers included)")
    print(f"idle CPU      {busy:.2%} of one core, over {IDLE_SECONDS} s")


if __name__ == "__main__":
    main()
