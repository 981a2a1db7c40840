"""Executes a part of the stack so that it is signalled when `domo up` dies, and if need be as another user."""

import json
import os
import sys
from pathlib import Path

from domo_runtime.privileges import become, die_with_parent

if __name__ == "__main__":
    options, argv = json.loads(sys.argv[1]), sys.argv[2:]
    try:
        if options["user"]:
            uid, gid = options["user"]
            become(uid, gid, map(Path, options["reachable"]))
        die_with_parent(options["signal"], options["parent"])
        os.execv(argv[0], argv)
    except OSError as error:
        sys.exit(f"Cannot run {argv[0]}: {error.strerror}")
