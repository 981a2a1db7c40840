"""Runs the door, with its settings in `DOMO_*` variables."""

from domo_door.main import running
from domo_door.settings import DoorSettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(DoorSettings, running)
