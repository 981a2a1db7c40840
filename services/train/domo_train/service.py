"""What the train's handlers and loops work with."""

from dataclasses import dataclass
from pathlib import Path

from domo_runtime.bus import Bus
from domo_runtime.database import Database
from domo_train.remotes.connection import Remotes
from domo_train.repositories.store import Repositories


@dataclass(frozen=True)
class Train:
    bus: Bus
    database: Database
    folder: Path
    repositories: Repositories
    remotes: Remotes
