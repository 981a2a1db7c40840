"""What Compose gives its `backup` container, as folders and variables."""

import os
import subprocess
import sys
from dataclasses import replace

from domo_contracts.catalog import STATEFUL

USER = (10001, 10001) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


class Volumes:
    def __init__(self, folder, wiring, admin_url):
        self.train, self.sandboxes, self.host_key = folder / "train", folder / "sandboxes", folder / "host_key"
        self.train.mkdir(parents=True)
        self.sandboxes.mkdir()
        (self.sandboxes / "local.slot").touch()
        self.host_key.write_text(f"the key of {folder.name}")
        self.wiring = replace(wiring, admin_url=admin_url)
        self.env = {
            **{
                f"DOMO_{name.upper()}_DATABASE_URL": self.wiring.database_url(name).get_secret_value()
                for name in STATEFUL
            },
            "DOMO_TRAIN_DIR": str(self.train),
            "DOMO_SANDBOXES_DIR": str(self.sandboxes),
            "DOMO_HOST_KEY_FILE": str(self.host_key),
            "DOMO_SERVICE_USER": "{}:{}".format(*USER),
        }


def domo(*args, env=None, stdin="", code=0):
    """What it printed. A failure must be one line."""
    argv = [sys.executable, "-m", "domo_cli", *map(str, args)]
    env = {"PATH": os.environ["PATH"], **(env or {})}
    done = subprocess.run(argv, env=env, input=stdin, capture_output=True, text=True, timeout=200)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, code), done.stderr
    return done.stdout + done.stderr
