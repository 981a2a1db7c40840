"""Runs Agora, with its settings in `DOMO_*` variables."""

from domo_agora.main import running
from domo_agora.settings import AgoraSettings
from domo_runtime.program import run_service

if __name__ == "__main__":
    run_service(AgoraSettings, running)
