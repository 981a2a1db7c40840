"""Runs the gateway, with its settings in `DOMO_*` variables."""

from domo_gateway.main import running
from domo_gateway.settings import GatewaySettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(GatewaySettings, running)
