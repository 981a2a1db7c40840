"""Looking at processes that a test started."""

import psutil


def alive(processes):
    """A zombie is dead: in a container nobody may reap it."""

    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]
