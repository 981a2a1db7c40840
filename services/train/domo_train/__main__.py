"""Runs the train, with its settings in `DOMO_*` variables."""

from domo_runtime.program import run_service
from domo_train.main import running
from domo_train.settings import TrainSettings

if __name__ == "__main__":
    run_service(TrainSettings, running)
