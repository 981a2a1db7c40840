"""What the engine's handlers share."""

from dataclasses import dataclass

from domo_engine.settings import EngineSettings
from domo_runtime.bus import Bus
from domo_runtime.database import Database
from domo_runtime.routes import Context


@dataclass(frozen=True)
class Engine:
    settings: EngineSettings
    bus: Bus
    database: Database


Ctx = Context[Engine]
