"""The train: each project's landings in their order, and those that have ended."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from rich.text import Text, TextType

from domo_cli.terminal import indented, plain, table, when
from domo_cli.views.queues import next_move
from domo_cli.views.remedies import remedy
from domo_contracts.landings import LandingStatus
from domo_contracts.queues import Queue
from domo_contracts.train import Landing, LandingState
from domo_contracts.values import gist

_COLOURS = {
    **dict.fromkeys((LandingState.CHECKING, LandingState.PUSHING), "cyan"),
    **dict.fromkeys((LandingState.OVERDUE, LandingState.CONFIRMING, LandingState.REVIEWING), "yellow"),
    **dict.fromkeys((LandingState.HELD, LandingState.RETURNED), "yellow"),
    LandingState.OBSTRUCTED: "red",
    LandingState.LANDED: "green",
}
_INDENT = 4


def _state(landing: Landing) -> Text:
    return plain(landing.state.value, _COLOURS.get(landing.state, "dim"))


def required_checks(status: LandingStatus) -> list[str]:
    return [f"{check.name}: {check.state}" for check in status.checks]


def batch(status: LandingStatus) -> str | None:
    return f"queues {', '.join(map(str, status.batch))}" if status.batch[1:] else None


def _facts(status: LandingStatus) -> Iterator[str]:
    if status.pull:
        yield status.pull.url
    if together := batch(status):
        yield f"Batch: {together}"
    if status.checks:
        yield f"Checks: {', '.join(required_checks(status))}"
    if status.protected:
        yield gist(f"Protected paths: {', '.join(status.protected)}")


def under_way(landings: Sequence[Landing], held: Mapping[int, Queue]) -> Iterator[TextType]:
    if not landings:
        yield "Nothing is landing."
    in_order = sorted(landings, key=lambda landing: (landing.project, landing.position is None))
    for (project, base), its in groupby(in_order, lambda landing: (landing.project, landing.base)):
        yield plain(f"{project}, to {base}", "bold")
        for landing in its:
            lead = f"{landing.position or '-':>2}  queue {landing.queue}, "
            yield Text.assemble(lead, _state(landing), ": ", plain(landing.title))
            yield indented(landing.reason, by=_INDENT)
            yield from (indented(fact, "dim", by=_INDENT) for fact in _facts(landing.status))
            for hold in landing.holds:
                yield Text("  ") + next_move(remedy(hold.kind, held[landing.queue]))


def ended(landings: Sequence[Landing]) -> Iterator[TextType]:
    rows = []
    for each in landings:
        commit, at = each.status.landed_commit, each.ended_at
        rows.append((each.queue, each.project, _state(each), commit and commit[:8], each.title, at and when(at)))
    if rows:
        yield ""
        yield table(("queue", "project", "state", "commit", "title", "ended"), rows, empty="")
