"""The record of a landed commit."""

from collections.abc import Iterator

from rich.text import Text, TextType

from domo_cli.terminal import fields, indented, plain, when
from domo_cli.views import landings, queues
from domo_contracts.provenance import Act, Provenance
from domo_contracts.queues import QueueOrigin
from domo_contracts.runs import EndCause, Run, RunKind
from domo_contracts.values import gist


def _act(act: Act, what: str) -> str:
    return f"{what}, {when(act.at)}, by {act.by or 'the operator'}"


def _run(run: Run) -> str:
    passed = run.kind is RunKind.CHECK and run.cause is EndCause.FINISHED
    facts = (run.agent, "passed" if passed else run.cause or run.state, queues.spent(run.usage))
    return f"run {run.id}: {', '.join(filter(None, facts))}"


def _carried(tree: str | None, landed: str | None) -> Iterator[str]:
    if tree and landed and tree != landed:
        yield f"tree {tree[:12]}, carried over a clean rebase to tree {landed[:12]}"
    elif tree:
        yield f"tree {tree[:12]}"


def _proposed(found: Provenance) -> Iterator[str]:
    queue = found.queue
    yield f"{when(queue.created_at)}, by {queue.proposed_by}"
    if queue.origin is QueueOrigin.REVERT:
        yield f"to undo queue {queue.parent}"
    if queue.issue_url:
        yield queue.issue_url


def _audit(found: Provenance) -> Iterator[str]:
    if (audit := found.audit) is None:
        yield "none"
        return
    reviewer = audit.reviewer and f"reviewed by {audit.reviewer}"
    auditors = f"audited by {' and '.join(audit.auditors)}" if audit.auditors else "no discovery audit"
    yield ", ".join(filter(None, (audit.status, reviewer, auditors)))
    yield from audit.reasons
    yield from (f"{each.label}, {each.severity}: {each.file}:{each.line}: {each.claim}" for each in audit.defects)
    yield from _carried(found.landing.audited_tree, found.landing.tree)
    if not found.landing.audited_tree:
        yield f"tree {audit.tree[:12]}; the work landed without this audit"


def _decisions(found: Provenance) -> Iterator[str]:
    for decided in found.decisions:
        yield _act(decided, decided.action + " (void)" * decided.void) + (
            f": {decided.reason}" if decided.reason else ""
        )


def _checks(found: Provenance) -> Iterator[str]:
    check, status = found.check, found.landing.status
    if check:
        yield f"{_run(check)}, on {(check.commit or '')[:12]}"
    yield from landings.required_checks(status)
    if caveat := found.landing.caveat:
        yield caveat
    elif not (check or status.checks):
        yield "none ran"
    others = [run for run in found.runs if run.kind is RunKind.CHECK and run.id != found.landing.check_run]
    yield from (f"other: {_run(run)}" for run in others)


def _confirmed(found: Provenance) -> Iterator[str]:
    landing = found.landing
    yield from (_act(each, each.candidate[:12]) for each in found.confirmations)
    if not found.confirmations:
        yield "by the decision" if landing.confirmed_tree else "no"
    yield from _carried(landing.confirmed_tree, landing.tree)
    if landing.status.protected:
        yield f"protected paths: {', '.join(landing.status.protected)}"


def _landed(found: Provenance) -> Iterator[str]:
    status, closed_at = found.landing.status, found.queue.closed_at
    facts = (
        f"as {(status.landed_commit or '')[:12]}",
        when(closed_at) if closed_at else None,
        "merged by hand" * status.by_hand,
    )
    yield ", ".join(filter(None, facts))
    if status.pull:
        yield status.pull.url
    if together := landings.batch(status):
        yield f"in a batch: {together}"
    yield from status.reasons


def record(found: Provenance) -> Iterator[TextType]:
    queue = found.queue
    yield plain(f"{found.commit.id[:12]} {found.commit.subject}", "bold")
    facts = {
        "queue": [f"{queue.id} of {queue.project}: {queue.title}"],
        "proposed": _proposed(found),
        "accepted": (_act(each, f"cap {each.steps_cap}") for each in found.acceptances),
        "audit": _audit(found),
        "decided": _decisions(found),
        "checks": _checks(found),
        "waived": (f"{_act(each, ', '.join(each.checks))}: {each.reason}" for each in found.waivers),
        "confirmed": _confirmed(found),
        "landed": _landed(found),
        "commits": (f"{commit.id[:12]} {commit.subject}" for commit in found.landing.commits),
        "reverted by": filter(None, [queues.children(queue, QueueOrigin.REVERT)]),
    }
    yield fields((label, text) for label, lines in facts.items() if (text := "\n".join(lines)))
    for number, step in enumerate(queue.steps, 1):
        label = step.title or queues.step_label(number, step)
        yield Text.assemble("\n", plain(label, "bold"), ": ", queues.step_state(step))
        if not step.title:  # A turn's prompt is Agora's, and begins alike every time.
            yield indented(gist(step.prompt), "dim")
        yield from (indented(_run(run), "dim") for run in found.runs if run.step == step.id)
        yield from queues.step_result(step)
        if step.review and step.review.passed:
            yield indented("Review: passed", "green")
