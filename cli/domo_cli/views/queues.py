"""A queue: its state in a line, its whole record, and the command that moves it on."""

from collections.abc import Iterator

from rich.text import Text, TextType

from domo_cli.terminal import fields, indented, plain
from domo_cli.views import hosts
from domo_cli.views.budgets import against
from domo_cli.views.remedies import remedy
from domo_contracts.landings import LandingStatus
from domo_contracts.queues import Queue, QueueKind, QueueOrigin, QueueState, Step, StepOrigin, StepState
from domo_contracts.runs import Usage
from domo_contracts.values import gist

_COLOURS = {
    **dict.fromkeys(("landed", "done"), "green"),
    **dict.fromkeys(("open", "landing", "running"), "cyan"),
    **dict.fromkeys(("proposed", "paused", "blocked"), "yellow"),
    **dict.fromkeys(("refused", "failed"), "red"),
}
_PARENTS = {QueueOrigin.CONTEST: "contests", QueueOrigin.CRON: "mends", QueueOrigin.REVERT: "undoes"}


def state(queue: Queue) -> Text:
    word = queue.outcome or queue.state
    return plain(f"{word}: {queue.reason}" if queue.reason else word, _COLOURS.get(word, "dim"))


def step_state(step: Step) -> Text:
    return plain(step.state.value, _COLOURS.get(step.state, "dim"))


def steps_used(queue: Queue) -> str:
    return f"{queue.steps_used}/{queue.steps_cap or '-'}"


def cost(usage: Usage) -> str | None:
    return None if usage.cost_usd is None else f"${usage.cost_usd:,.2f}"


def spent(usage: Usage) -> str | None:
    """What is unknown is left out."""
    counts = (("tokens in", usage.input_tokens), ("out", usage.output_tokens))
    parts = [*(f"{count:,} {label}" for label, count in counts if count is not None), cost(usage)]
    return ", ".join(filter(None, parts)) or None


def landing(status: LandingStatus) -> str:
    words = [status.stage, (status.candidate or "")[:12], "(unchecked)" if status.unchecked else ""]
    return " ".join(filter(None, words))


def next_move(command: str) -> Text:
    return plain(f"  $ {command}", "bold")


def standing(queue: Queue) -> Iterator[TextType]:
    """Where it stands, and what it waits for."""
    commit = f" as {queue.landed_commit[:12]}" if queue.landed_commit else ""
    yield Text.assemble(
        f"Queue {queue.id} {'has' if queue.landed_commit else 'is'} ",
        state(queue),
        commit,
        f" (steps {steps_used(queue)}).",
    )
    if not queue.landed_commit:
        yield from hosts.refused(queue.project, queue.refused)
    if queue.state is QueueState.PROPOSED:
        yield indented("Nothing runs until you accept it.")
        yield next_move(remedy("proposal", queue))
    for hold in queue.holds:
        yield indented(hold.detail)
        yield next_move(remedy(hold.kind, queue))


def step_result(step: Step) -> Iterator[TextType]:
    if step.brief:
        yield indented(step.brief)
    for reason in step.review.reasons if step.review else ():
        yield indented(f"Review: {reason}", "red")


def step_label(number: int, step: Step) -> str:
    if step.title:
        return f"Step {number} ({step.title} by {step.agent})"
    return f"Step {number}" + ("" if step.origin is StepOrigin.PLANNED else f" ({step.origin})")


def children(queue: Queue, *origins: QueueOrigin) -> str | None:
    chosen = [child for child in queue.children if child.origin in origins]
    return "\n".join(f"queue {each.id} ({each.outcome or each.state}): {each.title}" for each in chosen) or None


def record(queue: Queue) -> Iterator[TextType]:
    yield plain(queue.title, "bold")
    is_work = queue.kind is QueueKind.WORK
    with_agora = queue.kind is QueueKind.PIPELINE or any(step.origin is StepOrigin.TURN for step in queue.steps)
    facts = {
        "project": queue.project,
        "agent": queue.agent,
        "role": queue.role,
        "position": queue.position,
        "after": queue.after and f"queue {queue.after}",
        _PARENTS.get(queue.origin, "proposed by"): queue.parent and f"queue {queue.parent}",
        "contested by": children(queue, QueueOrigin.CONTEST),
        "reverted by": children(queue, QueueOrigin.REVERT),
        "proposals": children(queue, *set(QueueOrigin) - {QueueOrigin.CONTEST, QueueOrigin.REVERT}),
        "issue": queue.issue_url or queue.issue,
        "sandbox": queue.sandbox,
        "session": queue.session_id,
        "head": queue.head,
        "landing": landing(queue.landing_status) if queue.landing_status else queue.landing if is_work else None,
        "pull request": queue.landing_status and queue.landing_status.pull and queue.landing_status.pull.url,
        "findings": f"domo agora show {queue.id}" if with_agora else None,
        "usage": spent(queue.usage),
        "budget": against(queue.spent, queue.budget),
    }
    yield fields((label, value) for label, value in facts.items() if value is not None)
    if queue.task:
        yield indented(queue.task)
    for number, step in enumerate(queue.steps, 1):
        yield Text.assemble("\n", plain(step_label(number, step), "bold"), ": ", step_state(step))
        if not step.title:
            yield indented(step.prompt, "" if step.state is StepState.PENDING else "dim")
        yield from (indented(f"Note: {note.text}", "dim") for note in step.notes)
        yield from step_result(step)
    yield ""
    for message in queue.messages:
        yield f"{'Read' if message.step else 'Not yet read'} by the agent: {gist(message.text)}"
    yield from standing(queue)
