"""All that Agora writes to an agent, from the templates beside this file.

Each prompt stands alone, so a lost session loses nothing. The engine puts the workspace's rules before all but an
auditor's. Those are made of the task and the auditors' findings, and their functions take nothing else.
"""

from collections.abc import Sequence
from functools import partial

from domo_contracts import limits
from domo_contracts.findings import Finding
from domo_contracts.turns import Work
from domo_contracts.values import clipped, fair_share
from domo_runtime.prompting import Prompts

_FINDINGS_CHARS = 80_000
_ANSWER_CHARS = 40_000

_render = partial(Prompts(__name__).render, limits=limits)


def _share(findings: Sequence[Finding]) -> int:
    return fair_share([text for finding in findings for text in (finding.claim, finding.evidence)], _FINDINGS_CHARS)


def triage(task: str) -> str:
    return _render("triage", task=task)


def plan(task: str) -> str:
    return _render("plan", task=task)


def critique(task: str, plan: str) -> str:
    return _render("critique", task=task, plan=plan)


def merge(task: str, drafts: Sequence[tuple[str, str]]) -> str:
    """`drafts`: each plan, with the critique of it."""
    return _render("merge", task=task, drafts=drafts, previous=None)


def revise(task: str, plan: str, objections: Sequence[str]) -> str:
    return _render("merge", task=task, previous=plan, objections=objections)


def ratify(task: str, plan: str) -> str:
    return _render("ratify", task=task, plan=plan)


def implement(task: str, plan: str | None) -> str:
    return _render("implement", task=task, plan=plan)


def review(task: str, plan: str | None, work: Work) -> str:
    return _render("review", task=task, plan=plan, work=work)


def audit(task: str) -> str:
    return _render("audit", task=task)


def cross_review(task: str, own: Sequence[Finding], theirs: Sequence[Finding]) -> str:
    return _render("cross-review", task=task, own=own, theirs=theirs, share=_share([*own, *theirs]))


def fix(
    task: str,
    plan: str | None,
    findings: Sequence[Finding],
    *,
    red: str | None,
    note: str | None,
    gate: bool,
) -> str:
    """`red`: the output of the check, if it failed. `note`: the operator's."""
    share = _share(findings)
    return _render("fix", task=task, plan=plan, findings=findings, share=share, red=red, note=note, gate=gate)


def repair(task: str, setback: str) -> str:
    """`setback` is the engine's prompt, in which outside text is fenced already."""
    return _render("repair", task=task, setback=setback)


def retry(prompt: str, answer: str, fault: str) -> str:
    return _render("retry", prompt=prompt, answer=clipped(answer, _ANSWER_CHARS), fault=fault)


def proposal(queue: int, commit: str, findings: Sequence[Finding]) -> str:
    text = _render("proposal", queue=queue, commit=commit, findings=findings, share=_share(findings))
    return clipped(text, limits.TEXT_CHARS)
