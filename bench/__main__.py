"""Runs the chosen rows. A missed target is a result; it exits 1 only if the measured work was not done."""

import argparse
import asyncio
import inspect
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.figures import Figure, NotDone
from bench.rows import dispatch, door, footprint, pages, queue, replay, room, soak, streaming

USUAL = {
    "queue": queue.measure,
    "dispatch": dispatch.measure,
    "door": door.measure,
    "room": room.measure,
    "pages": pages.measure,
    "streaming": streaming.measure,
}
ROWS = USUAL | {"footprint": footprint.measure, "replay": replay.measure, "soak": soak.measure}


def _row(word: str) -> tuple[str, dict[str, int]]:
    name, _, rest = word.partition(":")
    if name not in ROWS:
        raise argparse.ArgumentTypeError(f"there is no row '{name}'. Choose from {', '.join(ROWS)}")
    known = list(inspect.signature(ROWS[name]).parameters)[1:]
    sizes = {size: value for size, _, value in (pair.partition("=") for pair in rest.split(",") if pair)}
    if not all(size in known and value.isdecimal() and int(value) for size, value in sizes.items()):
        raise argparse.ArgumentTypeError(f"the sizes of '{name}' are positive whole numbers: {', '.join(known)}")
    return name, {size: int(value) for size, value in sizes.items()}


def main() -> None:
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    about = f"{', '.join(ROWS)}; with other sizes as in door:agents=5,rounds=1. Default: {', '.join(USUAL)}"
    parser.add_argument("rows", nargs="*", type=_row, default=[(name, {}) for name in USUAL], metavar="ROW", help=about)
    parser.add_argument("--out", type=Path, default=report.ROOT / "bench/out/results.json", help="the JSON file")
    arguments = parser.parse_args()

    facts, failures = report.circumstances(), {}
    results: dict[str, list[Figure]] = {}
    print(report.HEAD, flush=True)
    for name, sizes in arguments.rows:
        with tempfile.TemporaryDirectory(prefix="domo-bench-") as temporary:
            folder = Path(temporary).resolve()
            folder.chmod(0o711)  # PostgreSQL's and the workers' users pass through.
            try:
                figures = asyncio.run(ROWS[name](folder, **sizes))
            except NotDone as failure:
                failures[name] = str(failure)
                print(f"The row '{name}' has no figure: {failure}", file=sys.stderr)
                figures = []
        results.setdefault(name, []).extend(figures)
        for figure in figures:
            print(report.line(figure), flush=True)
        report.write(arguments.out, facts | {"failures": failures}, results)
    print(f"\nThe samples, the machine and the versions are in {arguments.out}.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
