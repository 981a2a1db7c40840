"""`make chaos`: mixed load on a real stack while its parts are killed, and then the checker. See docs/chaos.md."""

import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos import isolation


def arguments():
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one")
    parser.add_argument("--faults", type=int, default=60, help="how many must strike (60)")
    parser.add_argument("--seconds", type=float, help="the most that they may take together (10 for each)")
    parser.add_argument("--pace", type=float, default=1.5, help="the mean seconds from one to the next (1.5)")
    parser.add_argument("--settle", type=float, default=600, help="the seconds for work to finish afterwards (600)")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="draw only faults with such a name")
    parser.add_argument("--load", nargs="+", metavar="NAME", help="only these parts of the load; it is then no pass")
    parser.add_argument("--keep", action="store_true", help="keep the evidence even if the run passes")
    parser.add_argument("--folder", type=Path, help="for the evidence; it must not exist (a new temporary one)")
    given = parser.parse_args()
    if given.faults < 1:
        parser.error("--faults must be at least 1")
    given.seconds = given.seconds or 10 * given.faults
    return given


def main():
    given = arguments()
    isolation.enter(["-m", "tests.chaos", "--seed", str(given.seed), *sys.argv[1:]])
    from tests.chaos import faults, load, run  # Only now: they take seconds to import.

    if not faults.named(given.only):
        sys.exit(f"No fault has such a name. There are:\n{chr(10).join(faults.named(['*']))}")
    given.load = given.load or load.STRANDS
    if set(given.load) - set(load.STRANDS):
        sys.exit(f"The parts of the load are: {' '.join(load.STRANDS)}")
    folder = (given.folder or Path(tempfile.mkdtemp(prefix=f"chaos-{given.seed}-"))).resolve()
    folder.mkdir(exist_ok=not given.folder)
    folder.chmod(0o755)
    os.environ["HOME"] = str(folder / "user")
    (folder / "user").mkdir()
    print(f"Seed {given.seed}, {given.faults} faults within {given.seconds:g} seconds, in {folder}", flush=True)
    passed = run.run(folder, given)
    if passed and not given.keep:
        shutil.rmtree(folder)
    else:
        print(f"The evidence is in {folder}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
