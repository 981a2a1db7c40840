"""What the hub's handlers and loops work with."""

from dataclasses import dataclass

from domo_runtime.bus import Bus
from domo_runtime.database import Database


@dataclass(frozen=True)
class Hub:
    bus: Bus
    database: Database
