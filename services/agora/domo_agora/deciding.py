"""Which of the operator's decisions a pipeline takes, and what each is bound to. No I/O."""

from datetime import datetime

from domo_contracts.errors import HeadMoved, InvalidInput, NotFound, WrongState
from domo_contracts.findings import Group
from domo_contracts.pipelines import Action, Decision, Examination, NewDecision, Pipeline, Question
from domo_contracts.verdicts import CheckState

_NEED_A_TREE = (Action.MERGE, Action.OVERRIDE, Action.FIX)


def decision_on(pipeline: Pipeline, new: NewDecision, at: datetime) -> Decision:
    question = pipeline.question
    if new.tree and new.action is not Action.PICK and not (pipeline.tree or "").startswith(new.tree):
        now = f"its tree is {pipeline.tree[:12]}" if pipeline.tree else "it has no finished work"
        raise HeadMoved(f"Pipeline {pipeline.queue} is not at tree {new.tree[:12]}: {now}. Read it again.")
    if question is None:
        raise WrongState(f"Pipeline {pipeline.queue} has nothing to decide now. To end it, cancel its queue.")
    if new.question not in (None, question.key):
        raise WrongState(f"Pipeline {pipeline.queue} has another question by now. Read it again.")
    if new.action not in question.actions:
        allowed = f"You can decide: {', '.join(question.actions)}." if question.actions else ""
        raise WrongState(f"`{new.action}` is not possible now. {question.detail} {allowed}".strip())
    if new.action in _NEED_A_TREE and new.tree is None:
        raise InvalidInput(f"tree: `{new.action}` needs the tree that you read.")
    if new.action is Action.OVERRIDE and new.reason is None:
        raise InvalidInput("reason: An override needs one.")
    if new.findings and new.action is not Action.FIX:
        raise InvalidInput("findings: Only `fix` takes them.")
    if new.agent and new.action is not Action.PICK:
        raise InvalidInput("agent: Only `pick` takes one.")

    return Decision(
        question=question.key,
        action=new.action,
        tree=_picked(pipeline, question, new) if new.action is Action.PICK else question.tree,
        findings=_to_fix(pipeline, question, new) if new.action is Action.FIX else [],
        agent=new.agent,
        reason=new.reason,
        at=at,
    )


def group_of(pipeline: Pipeline, finding: str) -> tuple[Examination, Group]:
    for examination in pipeline.examinations:
        for group in examination.groups:
            if finding in group.findings:
                return examination, group
    raise NotFound(f"Pipeline {pipeline.queue} has no finding {finding}.")


def _picked(pipeline: Pipeline, question: Question, new: NewDecision) -> str:
    if new.agent not in question.agents:
        raise InvalidInput(f"agent: Name {' or '.join(question.agents)}.")
    tree = next(each.evidence.tree for each in pipeline.examinations if each.author == new.agent)
    if not tree.startswith(new.tree or ""):
        raise HeadMoved(f"The result of {new.agent} has the tree {tree[:12]}. Read it again.")
    return tree


def _to_fix(pipeline: Pipeline, question: Question, new: NewDecision) -> list[str]:
    chosen: list[str] = []
    for finding in new.findings:
        examination, group = group_of(pipeline, finding)
        if examination.number != pipeline.current and finding not in question.earlier:
            raise InvalidInput(f"findings: {finding} is about another tree than the one that waits.")
        chosen += group.findings
    red = pipeline.examination is not None and pipeline.examination.evidence.check is CheckState.RED
    if not (chosen or new.reason or red):
        raise InvalidInput("findings: Name those to fix, or say in `reason` what to change.")
    return list(dict.fromkeys(chosen))
