"""What Agora's handlers work with."""

from dataclasses import dataclass

from domo_agora.reconciler import Reconciler
from domo_runtime.bus import Bus
from domo_runtime.database import Database


@dataclass(frozen=True)
class Agora:
    bus: Bus
    database: Database
    reconciler: Reconciler
