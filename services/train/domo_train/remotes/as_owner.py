"""Executes a command as another user: `as_owner UID GID FOLDER... -- COMMAND...`. The user can reach those folders."""

import os
import sys
from pathlib import Path

from domo_runtime.privileges import become

if __name__ == "__main__":
    end = sys.argv.index("--")
    uid, gid, *folders = sys.argv[1:end]
    command = sys.argv[end + 1 :]
    try:
        become(int(uid), int(gid), map(Path, folders))
        # Git looks for attributes under HOME, and complains if that is root's.
        os.execvpe(command[0], command, {**os.environ, "HOME": "/nonexistent"})
    except OSError as error:
        sys.exit(f"Cannot run {command[0]} as user {uid}, who owns the repository: {error.strerror}")
