"""A limit that a run has passed, and how the operator is told."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from domo_contracts.resources import MEGABYTE, SETTINGS
from domo_contracts.runs import EndCause
from domo_contracts.values import CONTROLS, gist

_NAMED = 3
_USED = {
    EndCause.MEMORY_LIMIT: "the memory limit: it used {used}",
    EndCause.PROCESS_LIMIT: "the process limit: it had {used} processes and threads",
    EndCause.DISK_LIMIT: "the disk limit: its workspace took {used}",
    EndCause.OUTPUT_LIMIT: "the output limit: it printed {used}",
}


@dataclass(frozen=True)
class Excess:
    """In bytes, or for processes a count."""

    cause: EndCause
    used: int
    limit: int
    parts: Mapping[str, int] = field(default_factory=dict)
    """What took how much. The names are the worker's."""

    def told(self, who: str, project: str) -> str:
        unit, symbol = (1, "") if self.cause == EndCause.PROCESS_LIMIT else (MEGABYTE, " MB")

        def amount(number: int) -> str:
            return f"{-(-number // unit):,}{symbol}"

        largest = sorted(self.parts.items(), key=lambda part: -part[1])[:_NAMED]
        named = [f"`{_plain(name)}` ({amount(size)})" for name, size in largest if size >= self.used / 10]
        option = SETTINGS[self.cause].replace("_", "-")
        return (
            f"{who} was stopped at {_USED[self.cause].format(used=amount(self.used))}, "
            f"and project {project} allows {amount(self.limit)}. "
            + (f"Most of that was {', '.join(named)}. " if named else "")
            + "If the work needs that much, raise the limit in the project's settings, or with "
            f"`domo projects set {project} --{option} {2 * max(self.limit, self.used) // unit}`."
        )


def _plain(name: str) -> str:
    return gist(CONTROLS.sub(" ", name).replace("`", "'"), 80)
