"""What Agora's handlers and loops work with."""

from dataclasses import dataclass

from domo_runtime.bus import Bus
from domo_runtime.database import Database


@dataclass(frozen=True)
class Agora:
    bus: Bus
    database: Database
