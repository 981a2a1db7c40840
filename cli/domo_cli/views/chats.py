"""A conversation as it goes: what the agent does and answers, and what it proposes."""

from rich.text import TextType

from domo_cli.terminal import indented, plain
from domo_cli.views import queues, transcripts
from domo_cli.views.transcripts import RunsView
from domo_contracts.queues import HoldKind, Queue, QueueState, Step
from domo_contracts.runs import EndCause, Run
from domo_contracts.transcripts import EntryKind, TranscriptEntry
from domo_contracts.values import gist


class ChatView(RunsView):
    def __init__(self) -> None:
        super().__init__(full=False)
        self._last_words = ""
        self._proposals: set[int] = set()

    def began(self, run: Run, queue: Queue) -> list[TextType]:
        self._last_words = ""
        return []

    def entry(self, entry: TranscriptEntry) -> list[TextType]:
        match entry.kind:
            case EntryKind.TOOL_CALL:
                return [indented(f"{entry.tool}: {gist(entry.text, 100)}", "dim")]
            case EntryKind.TOOL_RESULT:
                return []
            case EntryKind.TEXT:
                self._last_words = entry.text
            case EntryKind.OUTPUT:
                self._last_words += f"\n{entry.text}"
        return super().entry(entry)

    def ended(self, run: Run) -> list[TextType]:
        return [] if run.cause is EndCause.FINISHED else transcripts.ending(run)

    def result(self, number: int, step: Step) -> list[TextType]:
        """The answer, unless it has just gone by. A transcript cuts a long one."""
        answer = step.report or step.brief or ""
        return [] if " ".join(answer.split()) in " ".join(self._last_words.split()) else [indented(answer)]

    def rested(self, queue: Queue) -> list[TextType]:
        lines: list[TextType] = []
        for child in queue.children:
            if child.state is QueueState.PROPOSED and child.id not in self._proposals:
                self._proposals.add(child.id)
                lines.append(plain(f"Proposed as queue {child.id}: {child.title}", "yellow"))
                lines.append(queues.next_move(f"domo queues accept {child.id} --cap {child.suggested_cap}"))
        is_idle = [hold.kind for hold in queue.holds] == [HoldKind.IDLE]
        return lines if is_idle else [*lines, *queues.standing(queue)]


def last_exchange(queue: Queue) -> list[TextType]:
    lines: list[TextType] = [plain(queue.title, "bold")]
    for step in [step for step in queue.steps if step.brief][-1:]:
        lines += [plain(f"> {gist(step.prompt)}", "dim"), indented(step.report or step.brief)]
    return lines
