"""How long a warm `domo up` takes to be ready, and what the idle stack uses."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
from stack import running

STARTS = 5
IDLE_SECONDS = 60


def cpu_seconds(root: psutil.Process) -> float:
    """A process's children fields hold those that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in (root, *root.children(recursive=True)))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        starts = []
        for _ in range(STARTS):
            with running(folder) as stack:
                starts.append(stack.start_seconds)
        with running(folder) as stack:
            root, first, warm = stack.process, starts[0], [*starts[1:], stack.start_seconds]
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
