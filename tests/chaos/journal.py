"""What the clients and the faults did and were told, as they saw it. The checker holds the stack's records to it."""

import json
import time


class Journal:
    def __init__(self, path):
        self._path = path

    def write(self, kind, **facts):
        with self._path.open("a") as file:
            file.write(json.dumps({"kind": kind, "at": time.time(), **facts}) + "\n")
