"""Judges a chaos run: `python -m tests.chaos.checker FOLDER`. It imports nothing of the product.

With `DATABASE_URL` it first gathers the evidence from the stack. Without, it judges the folder's `evidence.json` again.
"""

import json
import os
import sys
from pathlib import Path

from tests.chaos.checker.evidence import Evidence
from tests.chaos.checker.figures import figures
from tests.chaos.checker.gathering import gather
from tests.chaos.checker.rules import RULES

_SHOWN = 5


def main(folder):
    file = folder / "evidence.json"
    if url := os.environ.get("DATABASE_URL"):
        file.write_text(json.dumps(gather(folder, url)))
    evidence = Evidence(json.loads(file.read_text()))
    print(*figures(evidence), "", sep="\n")
    broken = 0
    for rule in RULES:
        breaches = list(rule(evidence))
        broken += bool(breaches)
        print(f"{'BROKEN' if breaches else 'kept':8}{rule.promise or '-'}  {rule.__name__}")
        for breach in breaches[:_SHOWN]:
            print(f"{'':13}{breach}")
        if len(breaches) > _SHOWN:
            print(f"{'':13}and {len(breaches) - _SHOWN} more")
    print(f"\n{broken} of {len(RULES)} rules are broken." if broken else f"\nAll {len(RULES)} rules are kept.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
