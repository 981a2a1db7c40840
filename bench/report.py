"""The figures as a Markdown table, and as JSON with what they were measured on."""

import json
import os
import platform
import re
import subprocess
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from bench.figures import Figure
from domo_cli.stack import binaries
from tests.doubles.model_server import cli

ROOT = Path(__file__).parents[1]
HEAD = "| measure | figure | baseline | ratio | target | |\n|---|--:|---|--:|---|---|"


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
    return number + (unit if unit.startswith("%") else f" {unit}")


def line(figure: Figure) -> str:
    baseline = ratio = wanted = ""
    if figure.baseline and figure.ratio:
        baseline = f"{_amount(figure.baseline, figure.unit)}: {figure.against}"
        ratio = f"{figure.ratio:.2f}\N{MULTIPLICATION SIGN}"
    if target := figure.target:
        wanted = f"{target.relation} {target.ratio:g}\N{MULTIPLICATION SIGN}"
        wanted += f", and under {target.ceiling:g} {figure.unit}" if target.ceiling else ""
    verdict = {True: "met", False: "**missed**", None: ""}[figure.met]
    return f"| {figure.measure} | {_amount(figure.value, figure.unit)} | {baseline} | {ratio} | {wanted} | {verdict} |"


def _says(*argv: str | Path) -> str:
    env = {"PATH": os.environ["PATH"], "HOME": os.devnull}
    return subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, check=False).stdout.strip()


def circumstances() -> dict[str, Any]:
    """Call it first: `load` tells whether the machine was quiet."""
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peers = re.findall(r"^(dbos|procrastinate)==(\S+)", (ROOT / "requirements/peers.txt").read_text(), re.MULTILINE)
    return {
        "began": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": {
            "processor": processor[1] if processor else platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "memory_gb": round(psutil.virtual_memory().total / 2**30),
            "system": platform.freedesktop_os_release()["PRETTY_NAME"],
            "kernel": platform.release(),
            "load": round(os.getloadavg()[0], 2),
        },
        "versions": {
            "maggiordomo": version("maggiordomo"),
            "commit": _says("git", "describe", "--always", "--dirty"),
            "python": platform.python_version(),
            "postgresql": _says(binaries.postgres_folder(None) / "postgres", "--version"),
            "nats": _says(binaries.nats_server(), "--version"),
            "git": _says("git", "--version"),
            "claude": _says(cli("claude"), "--version"),
            "websockets": version("websockets"),
            **dict(peers),
        },
    }


def write(path: Path, facts: dict[str, Any], rows: dict[str, list[Figure]]) -> None:
    figures = [
        {"row": row, "ratio": figure.ratio, "met": figure.met, **asdict(figure)}
        for row, its_figures in rows.items()
        for figure in its_figures
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**facts, "figures": figures}, indent=1) + "\n")
