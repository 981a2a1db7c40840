"""A pipeline: its phases, its findings, its verdict, and the commands that move it on."""

from collections.abc import Iterator
from math import ceil

from rich.text import Text, TextType

from domo_cli.terminal import fields, indented, plain, table, when
from domo_cli.views import queues
from domo_contracts.defects import (
    KINDS,
    SOURCES,
    Defect,
    defects,
    phase_name,
    place,
    undecided,
    unread_note,
    waits_for_choice,
)
from domo_contracts.pipelines import (
    PHASE_TITLES,
    Action,
    Decision,
    Examination,
    Phase,
    PhaseKind,
    PhaseState,
    Pipeline,
    PipelineState,
    PipelineSummary,
    Question,
    Scoreboard,
)
from domo_contracts.queues import HoldKind, Queue, QueueState
from domo_contracts.values import gist
from domo_contracts.verdicts import Status, Verdict
from domo_contracts.wording import counted, duration

_COLOURS = {Status.APPROVED: "green", Status.REFUSED: "red", Status.PENDING: "yellow"}


def state(pipeline: PipelineSummary) -> str:
    if pipeline.state is PipelineState.WORKING and pipeline.phase:
        return PHASE_TITLES[pipeline.phase].lower()
    return pipeline.outcome or pipeline.state


def status(value: Status) -> Text:
    return plain(value, _COLOURS[value])


def verdict(found: Verdict, tree: str | None) -> Iterator[TextType]:
    yield Text.assemble(plain(f"Verdict{f' on tree {tree[:12]}' if tree else ''}: ", "bold"), status(found.status))
    yield from (indented(reason.detail) for reason in found.reasons)


def _result(pipeline: Pipeline, phase: Phase) -> str:
    if phase.state is not PhaseState.DONE:
        return phase.state
    if phase.kind is PhaseKind.RATIFY:
        return "ratified" if phase.agreed else "objected"
    for examination in pipeline.examinations:
        if examination.number == phase.examination:
            if phase.kind is PhaseKind.CHECK:
                return examination.evidence.check
            for reading in examination.evidence.readings:
                if (reading.source.value, reading.agent) == (phase.kind.value, phase.agent):
                    return counted(len(reading.findings), "finding")
    return phase.state


def phase_line(pipeline: Pipeline, phase: Phase) -> Text:
    name = phase_name(phase) + (f" by {phase.agent}" if phase.agent else "")
    retried = "after malformed output" if phase.bad_outputs else None
    spent = [retried, duration(ceil(phase.seconds)) if phase.seconds else None, queues.cost(phase.usage)]
    return Text.assemble(
        plain(f"{name}: {_result(pipeline, phase)}", "red" if phase.state is PhaseState.FAILED else ""),
        plain("".join(f", {fact}" for fact in spent if fact), "dim"),
    )


def _defect(pipeline: Pipeline, defect: Defect) -> Iterator[TextType]:
    lead, group = defect.lead, defect.group
    marks = [group.severity, group.label, *["missed by the review"] * defect.caught]
    marks += ["outside the change"] * (not group.in_scope)
    yield indented(f"{', '.join(group.findings)} at {gist(place(lead))} ({', '.join(marks)})", "bold")
    if lead.code:
        for number, line in enumerate(lead.code.lines, lead.code.first_line):
            marked = lead.first_line <= number <= lead.last_line
            yield indented(f"{'>' if marked else ' '} {number:>4}  {line}", "red" if marked else "dim", by=4)
    for finding in defect.findings:
        yield indented(f"{SOURCES[finding.source]} by {finding.agent}: {finding.claim}", by=4)
        yield indented(finding.evidence, "dim", by=6)
    for agent, response in defect.responses:
        own = f" to {response.own}" if response.own else ""
        yield indented(f"{agent} {response.stance}s {response.finding}{own}. {response.reason}", by=4)
    if defect.proposal:
        yield indented(f"Proposed as queue {defect.proposal}.", by=4)
    elif not group.in_scope:
        yield queues.next_move(f"domo agora propose {pipeline.queue} {lead.id}")


def _examination(pipeline: Pipeline, examination: Examination) -> Iterator[TextType]:
    author = f" by {examination.author}" if examination.author else ""
    title = f"\nExamination {examination.number}, of tree {examination.evidence.tree[:12]}{author}: "
    yield Text.assemble(plain(title, "bold"), status(examination.verdict.status))
    for defect in defects(pipeline, examination):
        yield from _defect(pipeline, defect)


def _decision(decision: Decision) -> Text:
    words = [decision.action, decision.agent, *decision.findings, decision.tree and f"on tree {decision.tree[:12]}"]
    line = f"{when(decision.at)}  {' '.join(filter(None, words))}" + " (void: the work changed)" * decision.void
    return indented(line + (f": {decision.reason}" if decision.reason else ""))


def _moves(pipeline: Pipeline, question: Question) -> Iterator[str]:
    queue = pipeline.queue
    fixable = [defect.lead.id for defect in undecided(pipeline) if defect.worth_fixing]
    if waits_for_choice(pipeline):
        yield f"choose {queue} {'--kind standard' if question.actions else '--agents FIRST,SECOND'}"
    for action in question.actions:
        match action:
            case Action.FIX:
                yield f"fix {queue} " + (" ".join(fixable) or "--reason 'What to change'")
            case Action.OVERRIDE:
                yield f"override {queue} 'Why it may land'"
            case Action.PICK:
                yield from (f"diff {queue} {examination.number}" for examination in pipeline.examinations)
                yield from (f"pick {queue} {agent}" for agent in question.agents)
            case _:
                yield f"{action.replace('_', '-')} {queue}"


def asked(question: Question, queue: Queue) -> Iterator[TextType]:
    """All that is to be read before a decision."""
    yield indented(question.detail)
    if note := unread_note(message.text for message in queue.messages if message.step is None):
        yield indented(note, "yellow")


def standing(pipeline: Pipeline, queue: Queue) -> Iterator[TextType]:
    """Where it stands, and what it waits for."""
    if pipeline.examinations and not pipeline.question:  # A question tells the verdict itself.
        yield from verdict(pipeline.verdict, pipeline.tree)
    if question := pipeline.question:
        yield f"Queue {queue.id} waits for your decision."
        yield from asked(question, queue)
        yield from (queues.next_move(f"domo agora {move}") for move in _moves(pipeline, question))
    elif pipeline.state is PipelineState.TRIAGE and not queue.holds:
        yield f"Queue {queue.id} is in triage, which picks the pipeline and suggests a cap."
        yield queues.next_move(f"domo agora follow {queue.id}")
    elif queue.state in (QueueState.OPEN, QueueState.LANDING) or queue.reason is HoldKind.DECISION:
        yield f"Queue {queue.id} is under way."
        yield queues.next_move(f"domo agora follow {queue.id}")
    else:
        if queue.state is QueueState.PROPOSED and pipeline.kind:
            by_triage = pipeline.chosen_by == "triage"
            yield plain(f"{'Triage picks' if by_triage else 'The pipeline is'} {pipeline.kind}.", "bold")
            yield indented(pipeline.triage_reason if by_triage else KINDS[pipeline.kind])
        yield from queues.standing(queue)


def record(pipeline: Pipeline, queue: Queue, *, full: bool) -> Iterator[TextType]:
    yield plain(pipeline.title, "bold")
    facts = {
        "project": pipeline.project,
        "pipeline": pipeline.kind,
        "agents": ", ".join(pipeline.agents),
        "time": pipeline.seconds and duration(ceil(pipeline.seconds)),
        "usage": queues.spent(pipeline.usage),
    }
    yield fields((label, value) for label, value in facts.items() if value)
    yield indented(pipeline.task if full else gist(pipeline.task, 400), "dim")
    yield ""
    for phase in pipeline.phases:
        yield phase_line(pipeline, phase)
        if full:
            for output in phase.bad_outputs:
                yield indented(f"Malformed: {output.fault}", "red")
                yield indented(output.text, "dim", by=4)
            if phase.text:
                yield indented(phase.text)
    if selection := pipeline.selection:
        yield plain(f"\nPicked: {selection.winner or 'neither yet'}", "bold")
        yield indented(selection.reason)
    for examination in pipeline.examinations:
        yield from _examination(pipeline, examination)
    if pipeline.decisions:
        yield plain("\nDecisions", "bold")
        yield from map(_decision, pipeline.decisions)
    yield ""
    yield from standing(pipeline, queue)


def scores(board: Scoreboard) -> Iterator[TextType]:
    headers = ("agent", "audits", "found", "disputed", "caught", "alone", "reviews", "missed")
    rows = [
        (s.agent, s.audits, s.found, s.disputed, s.caught, s.caught_alone, s.reviews, s.missed) for s in board.agents
    ]
    yield table(headers, rows, empty="Nothing has been audited yet.")
    for catch in board.catches:
        finding = catch.finding
        yield plain(f"\nQueue {catch.queue}, {finding.id} at {gist(place(finding))} ({finding.severity})", "bold")
        yield indented(finding.claim)
        yield indented(
            f"Found by {' and '.join(catch.found_by)}, and missed by the review of {catch.missed_by}.", "dim"
        )
