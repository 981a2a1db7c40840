"""Runs egress, with its settings in `DOMO_*` variables."""

from domo_egress.main import running
from domo_egress.settings import EgressSettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(EgressSettings, running)
