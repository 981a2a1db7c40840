"""What the hub's handlers and loops work with."""

from collections.abc import Callable
from dataclasses import dataclass

from domo_runtime.bus import Bus
from domo_runtime.database import Database, Tx
from domo_runtime.loops import Loop, Tasks
from domo_runtime.routes import Context


@dataclass(frozen=True)
class Hub:
    bus: Bus
    database: Database
    tasks: Tasks
    roster: Loop
    """Ends the connections whose token is no longer good."""

    def signal(self, tx: Tx, subject: str, payload: Callable[[], bytes] = bytes) -> None:
        """Once `tx` has committed. Listeners also read on a timer, so a lost signal costs only a delay."""
        tx.after_commit(lambda: self.tasks.start(self.bus.signal(subject, payload())))


Ctx = Context[Hub]
