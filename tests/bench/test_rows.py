"""The benchmark at tiny sizes. Each row checks that its work was done, so a figure proves that the row still works."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def bench(tmp_path, *rows):
    out = tmp_path / "results.json"
    argv = [sys.executable, "-m", "bench", "--out", out, *rows]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    results = json.loads(out.read_text())
    assert {figure["row"] for figure in results["figures"]} == {row.partition(":")[0] for row in rows}
    assert all(results["versions"].values())
    lines = [line for line in done.stdout.splitlines() if line.startswith("| ")][1:]
    for figure, line in zip(results["figures"], lines, strict=True):
        assert figure["measure"] in line
        assert line.endswith({True: "| met |", False: "| **missed** |", None: "|  |"}[figure["met"]])
        assert (figure["met"] is None) == (figure["target"] is None)


@pytest.mark.slow
def test_the_benchmark_prints_and_stores_its_figures(tmp_path):
    bench(tmp_path, "room:agents=3,messages=3,rounds=1", "pages:queues=220,events=5000,visits=2")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_benchmarks_other_rows_work(tmp_path):
    bench(
        tmp_path,
        "queue:steps=2,rounds=1",
        "dispatch:count=1,rounds=2",
        "door:agents=2,steps=2,rounds=1",
        "streaming:runs=2,visits=4",
        "footprint:warm_starts=1,idle_seconds=1",
        "replay:missed=210",
        "soak:seconds=2,early=1,round_seconds=1",
    )
