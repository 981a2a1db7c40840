"""All that the engine writes to an agent, from the templates beside this file.

A prompt never starts with outside text, which a CLI could take for a command, and outside text is always fenced.
"""

from collections.abc import Sequence

from domo_contracts.agents import Tool
from domo_contracts.intake import Issue
from domo_contracts.orders import CheckoutMode
from domo_contracts.queues import Comments, QueueKind, StepState
from domo_contracts.values import fair_share
from domo_engine.documents.store import DocumentGaps
from domo_engine.models import DocumentRow, JobRow, MessageRow, QueueRow, RunRow, StepRow
from domo_runtime.prompting import Prompts

_BRIEFS_CHARS = 60_000

_render = Prompts(__name__).render


def run_prompt(
    queue: QueueRow,
    step: StepRow,
    *,
    remembers: bool,
    messages: Sequence[str],
    shown: Sequence[DocumentRow],
    too_long: Sequence[str],
    gaps: DocumentGaps,
) -> str:
    """`remembers`: the run resumes a session that has read the introduction and did the earlier steps."""
    workspace = queue.workspace_of(step)
    role, earlier = queue.role_in(workspace), [past for past in queue.steps_in(workspace) if past.report]
    return _render(
        "turn" if step.turn else queue.kind,
        agent=queue.agent_in(workspace),
        has_shell=Tool.SHELL in role.tools,
        writes=workspace.mode != CheckoutMode.BASE and role.writes,
        is_copy=workspace.mode == CheckoutMode.COPY,
        delivers=not step.turn and queue.kind != QueueKind.CONVERSATION,
        reads_queues=not step.turn and Tool.QUEUES in role.tools,
        is_bare=queue.is_bare(step),
        queue=queue,
        project=queue.project,
        step=step,
        remembers=remembers,
        earlier=earlier,
        brief_chars=fair_share([past.report.delivery.brief for past in earlier if past.report], _BRIEFS_CHARS),
        messages=messages,
        shown=shown,
        too_long=too_long,
        gaps=gaps,
    )


def refusal_step(reasons: Sequence[str], *, dropped_steps: bool = False) -> str:
    return _render("refusal", reasons=reasons, dropped_steps=dropped_steps)


def answer_step(question: str, answer: str) -> str:
    return _render("answer", question=question, answer=answer)


def messages_step(messages: Sequence[MessageRow]) -> str:
    return _render("messages", messages=messages)


def comments_step(comments: Comments) -> str:
    return _render("comments", commit=comments.commit, comments=comments.comments)


def contest_step(original: QueueRow, reason: str) -> str:
    deliveries = [(step, step.report.delivery) for step in original.steps if step.report]
    texts = [text for _, delivery in deliveries for text in (delivery.brief, delivery.report or "")]
    return _render(
        "contest", queue=original, reason=reason, deliveries=deliveries, share=fair_share(texts, _BRIEFS_CHARS)
    )


def issue_step(issue: Issue) -> str:
    return _render("issue", issue=issue)


def cron_result(job: JobRow, firing: QueueRow, run: RunRow, findings: str, *, passed: bool) -> str:
    """The job's document."""
    return _render("cron_result", job=job, queue=firing, run=run, findings=findings, passed=passed) + "\n"


def cron_repair_step(job: JobRow, firing: QueueRow, run: RunRow, findings: str) -> str:
    return _render("cron_repair", job=job, queue=firing, run=run, findings=findings)


def progress(queue: QueueRow, gaps: DocumentGaps) -> str:
    """For the operator: what is done and what is missing."""
    missing = (StepState.PENDING, StepState.RUNNING, StepState.FAILED, StepState.CANCELLED)
    steps = [step for step in queue.steps if not (step.turn and step.state == StepState.CANCELLED)]
    return _render(
        "progress",
        queue=queue,
        done=[step for step in steps if step.state not in missing],
        missing=[step for step in steps if step.state in missing],
        gaps=gaps,
    )
