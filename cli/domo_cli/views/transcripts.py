"""A run and its transcript. What came from the cage is always indented, so it cannot pass for a line of ours."""

from rich.text import Text, TextType

from domo_cli.terminal import indented, plain, uncoloured
from domo_cli.views.queues import spent, standing, step_label, step_result, step_state
from domo_contracts.queues import Queue, Step
from domo_contracts.runs import EndCause, Run, RunKind
from domo_contracts.transcripts import EntryKind, TranscriptEntry
from domo_contracts.values import gist
from domo_contracts.wording import counted

_FOLDED_LINES = 6


def heading(run: Run, queue: Queue) -> Text:
    for number, step in enumerate(queue.steps, 1):
        if step.id == run.step:
            booked = f", booked by {run.agent}" if run.kind is RunKind.BOOKING else ""
            prompt = "" if step.title else f": {gist(step.prompt, 120)}"
            return plain(f"\n{step_label(number, step)}{booked}{prompt}", "bold")
    return plain(f"\nCheck of {run.commit[:12] if run.commit else 'the base'}", "bold")


def ending(run: Run) -> list[TextType]:
    seconds = f"{(run.ended_at - run.started_at).total_seconds():.0f} s" if run.started_at and run.ended_at else None
    facts = ", ".join(filter(None, (f"Run {run.id}: {run.cause}", seconds, spent(run.usage))))
    style = "dim" if run.cause is EndCause.FINISHED else "yellow"
    return [plain(facts, style), *([indented(run.detail, style)] if run.detail else [])]


def _folded(text: str) -> str:
    lines = text.split("\n")
    shown = [line if len(line) <= 300 else line[:299] + "…" for line in lines[:_FOLDED_LINES]]
    if hidden := len(lines) - len(shown):
        shown.append(f"… {counted(hidden, 'more line')}")
    return "\n".join(shown)


def entry_lines(entry: TranscriptEntry, *, full: bool) -> list[TextType]:
    text = uncoloured(entry.text).rstrip()
    match entry.kind:
        case EntryKind.PROMPT | EntryKind.THINKING:
            return [indented(text, "dim italic")] if full else []
        case EntryKind.TOOL_CALL:
            return [indented(f"> {entry.tool}: {text if full else _folded(text)}", "cyan")]
        case EntryKind.TOOL_RESULT:
            return [indented(text if full else _folded(text), "red" if entry.failed else "dim", by=4)]
        case EntryKind.NOTICE:
            return [indented(text, "yellow" if entry.failed else "dim")]
        case _:
            return [indented(text)]


class RunsView:
    """What is shown at each moment of following a queue."""

    def __init__(self, *, full: bool) -> None:
        self._full = full

    def began(self, run: Run, queue: Queue) -> list[TextType]:
        return [heading(run, queue)]

    def entry(self, entry: TranscriptEntry) -> list[TextType]:
        return entry_lines(entry, full=self._full)

    def ended(self, run: Run) -> list[TextType]:
        return ending(run)

    def result(self, number: int, step: Step) -> list[TextType]:
        return [Text.assemble(f"Step {number}: ", step_state(step)), *step_result(step)]

    def rested(self, queue: Queue) -> list[TextType]:
        return ["", *standing(queue)]
