"""A made-up record with a little of everything: each label, a retry, a fix, a void decision and an open question."""

from datetime import UTC, datetime, timedelta

from domo_contracts.findings import Code, CrossReview, Finding, Response
from domo_contracts.pipelines import BadOutput, Decision, Examination, Phase, Pipeline, Question
from domo_contracts.runs import Usage
from domo_contracts.verdicts import Evidence, Reading, judge, labels

BEGAN = datetime(2026, 3, 2, 21, 40, tzinfo=UTC)
FIRST, SECOND = "3f9a1c07" * 5, "b81d44e2" * 5
REFUNDS = [
    "def refund(order: Order, cents: int) -> Refund:",
    '    """Pay part of an order back."""',
    "    if cents > order.total:",
    "        raise TooMuch(order)",
    "    return payments.refund(order.charge, cents)",
]


def finding(name, claim, severity="high", file="shop/refunds.py", evidence="Refund 60 of 100 twice: **both** pass."):
    source, agent = {"A": ("audit", "claude"), "B": ("audit", "codex"), "R": ("review", "codex")}[name[2]]
    return Finding(
        id=name,
        source=source,
        agent=agent,
        file=file,
        first_line=14,
        last_line=15,
        severity=severity,
        claim=claim,
        evidence=evidence,
        code=Code(first_line=12, lines=REFUNDS),
    )


def examination(number, tree, findings, by_claude=(), by_codex=()):
    readings = [
        Reading(source=source, agent=agent, tree=tree, findings=[each for each in findings if each.id[2] == letter])
        for source, agent, letter in (("review", "codex", "R"), ("audit", "claude", "A"), ("audit", "codex", "B"))
    ]
    reviews = [CrossReview(agent="claude", responses=by_claude), CrossReview(agent="codex", responses=by_codex)]
    evidence = Evidence(
        tree=tree,
        changed=["shop/refunds.py"],
        reviewer="codex",
        auditors=["claude", "codex"],
        check="green",
        readings=readings,
        cross_reviews=reviews,
        errors=[],
    )
    verdict = judge(evidence, tree)
    return Examination(
        number=number, author="claude", commit="c0" * 20, evidence=evidence, groups=labels(evidence), verdict=verdict
    )


def phases():
    both = ("claude", "codex")
    stages = [
        ("triage", None, ["claude"], 6, "It moves money, so it is worth an audit."),
        (
            "plan",
            None,
            both,
            95,
            "## Partial refunds\n\n1. Add `refund(order, cents)`.\n2. Refuse more than the total.",
        ),
        ("critique", None, both, 40, "It says nothing of **currencies**."),
        ("merge", None, ["claude"], 35, "1. Add `refund(order, cents)`, in the order's currency."),
        ("ratify", None, both, 12, ""),
        ("implement", None, ["claude"], 410, "Added `refund`, with tests."),
        ("check", 1, [None], 48, "212 passed"),
        ("review", 1, ["codex"], 70, ""),
        ("audit", 1, both, 160, ""),
        ("cross_review", 1, both, 30, ""),
        ("fix", None, ["claude"], 120, "Earlier refunds now count."),
        ("audit", 2, both, 140, ""),
    ]
    at = BEGAN
    for number, (kind, examined, agents, seconds, text) in enumerate(stages):
        for agent in agents:
            took = seconds * (0.7 if agent == "codex" else 1)
            usage = Usage(input_tokens=int(took * 900), cost_usd=took / 300 if agent == "claude" else None)
            bad = BadOutput(step=number, text="Looks fine to me!", fault="There is no JSON object.")
            yield Phase(
                key=f"{number}-{agent}",
                kind=kind,
                round=1,
                examination=examined,
                agent=agent,
                state="done",
                runs=[number + 1],
                started_at=at,
                seconds=took,
                text=text,
                usage=usage if agent else Usage(),
                about=next(other for other in both if other != agent) if kind == "critique" else None,
                agreed=True if kind == "ratify" else None,
                bad_outputs=[bad] if kind == "review" else [],
            )
        at += timedelta(seconds=seconds + 2)


def record():
    first = examination(
        1,
        FIRST,
        [
            finding("1-A1", "Two partial refunds can add up to more than the order."),
            finding("1-B1", "`refund` ignores earlier refunds.", "critical"),
        ],
        by_claude=[Response(finding="1-B1", stance="link", own="1-A1", reason="The same defect.")],
    )
    second = examination(
        2,
        SECOND,
        [
            finding("2-A1", "A refund of 0 cents reaches the payment provider.", "low"),
            finding("2-A2", "The tax is rounded for each line.", "medium", "shop/tax.py"),
            finding("2-B1", "Two refunds at once both pass the check.", "medium"),
        ],
        by_claude=[Response(finding="2-B1", stance="refute", reason="The order's row is locked by then.")],
        by_codex=[Response(finding="2-A2", stance="confirm")],
    )
    asked = Question(key="k2", detail="Three findings are left.", actions=["fix", "override", "reject"], tree=SECOND)
    overridden = Decision(
        question="k1",
        action="override",
        tree=FIRST,
        findings=[],
        agent=None,
        reason="Support needs it today.",
        at=BEGAN + timedelta(hours=9),
        void=True,
    )
    return Pipeline(
        queue=7,
        project="shop",
        title="Partial refunds",
        task="Let support refund part of an order.",
        kind="standard",
        agents=["claude", "codex"],
        state="asking",
        phase=None,
        outcome=None,
        status=second.verdict.status,
        open_findings=3,
        caught=2,
        seconds=1540,
        created_at=BEGAN,
        chosen_by="triage",
        triage_reason="It moves money.",
        expected_turns=12,
        suggested_cap=40,
        phases=list(phases()),
        plan="Add it.",
        selection=None,
        examinations=[first, second],
        current=2,
        commit=second.commit,
        tree=SECOND,
        verdict=second.verdict,
        question=asked,
        usage=Usage(input_tokens=1_400_000, cost_usd=3.49),
        decisions=[overridden],
        proposals={},
        landed_commit=None,
    )


def retold(pipeline, text):
    """With this for all that an agent or a repository wrote."""
    theirs = {"title", "task", "text", "fault", "claim", "evidence", "reason", "detail", "triage_reason", "plan"}

    def replaced(value, name=None):
        if isinstance(value, dict):
            return {key: replaced(member, key) for key, member in value.items()}
        if isinstance(value, list):
            return [replaced(item, name) for item in value]
        if isinstance(value, str) and name in ("file", "changed"):
            return text + value
        return text if isinstance(value, str) and name in {*theirs, "lines"} else value

    return Pipeline.model_validate(replaced(pipeline.model_dump()))
