"""Runs the hub, with its settings in `DOMO_*` variables."""

from domo_hub.main import running
from domo_hub.settings import HubSettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(HubSettings, running)
