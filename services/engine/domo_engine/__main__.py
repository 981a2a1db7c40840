"""Runs the engine, with its settings in `DOMO_*` variables."""

from domo_engine.main import running
from domo_engine.settings import EngineSettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(EngineSettings, running)
