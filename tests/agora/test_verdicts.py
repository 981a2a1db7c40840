"""Properties of the labels and the verdict."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domo_contracts.discrepancies import discrepancies
from domo_contracts.findings import CrossReview, Finding, Response, Severity, Stance
from domo_contracts.verdicts import CheckState, Evidence, Reading, judge, labels
from tests.agora.bench import Bench, finding, found

TREE = "a" * 40
SEATS = {"A": ("audit", "ada"), "B": ("audit", "bo"), "R": ("review", "bo")}

seeded = settings(max_examples=60, derandomize=True, deadline=None)
randoms = st.randoms(use_true_random=True)


def reading(seat, count, random=None):
    source, agent = SEATS[seat]
    findings = [
        Finding(
            **finding(random.choice(["app.py", "old.py"]), random.choice(list(Severity))) if random else finding(),
            id=f"1-{seat}{number + 1}",
            source=source,
            agent=agent,
            last_line=1,
        )
        for number in range(count)
    ]
    return Reading(source=source, agent=agent, tree=TREE, findings=findings)


def evidence_of(readings, reviews=(), **changes):
    usual = {"tree": TREE, "changed": ["app.py"], "reviewer": "bo", "auditors": ["ada", "bo"], "errors": []}
    return Evidence(**usual | {"check": "green", "readings": readings, "cross_reviews": reviews} | changes)


def any_evidence(random):
    """Complete and well-formed, with any findings and any responses."""
    a, b, review = (reading(seat, random.choice([0, 1, 2, 11]), random) for seat in SEATS)

    def responses(own, theirs):
        for each in theirs.findings:
            stance = random.choice([*Stance, None])
            if stance and (stance is not Stance.LINK or own.findings):
                linked = random.choice(own.findings).id if stance is Stance.LINK else None
                yield Response(finding=each.id, stance=stance, own=linked)

    reviews = [CrossReview(agent=own.agent, responses=responses(own, theirs)) for own, theirs in ((a, b), (b, a))]
    return evidence_of([a, b, review], reviews)


FLAWS = {
    "a finding of the review": lambda: evidence_of([reading("A", 0), reading("B", 0), reading("R", 1)]),
    "a finding of an audit": lambda: evidence_of([reading("A", 1), reading("B", 0), reading("R", 0)]),
    "an error": lambda: clean(errors=["It was malformed."]),
    **{f"no reading {seat}": lambda seat=seat: clean(without=seat) for seat in SEATS},
    **{f"a {state} check": lambda state=state: clean(check=state) for state in CheckState if state != "green"},
    "one auditor": lambda: clean(auditors=["ada"]),
    "one auditor twice": lambda: clean(auditors=["ada", "ada"]),
    "nothing required": lambda: clean(auditors=[], reviewer=None),
    "another tree": lambda: clean(tree="b" * 40),
}


def clean(without=None, **changes):
    return evidence_of([reading(seat, 0) for seat in SEATS if seat != without], **changes)


def shuffled(value, random):
    if isinstance(value, list):
        return random.sample([shuffled(each, random) for each in value], len(value))
    return {key: shuffled(each, random) for key, each in value.items()} if isinstance(value, dict) else value


@seeded
@given(randoms)
def test_labels_and_verdict_do_not_depend_on_the_order_of_findings_or_auditors(random):
    evidence = any_evidence(random).model_copy(update={"errors": random.choice([[], ["One.", "Two."]])})
    other = Evidence.model_validate(shuffled(evidence.model_dump(), random))
    assert (labels(other), judge(other, TREE)) == (labels(evidence), judge(evidence, TREE))


@seeded
@given(randoms)
def test_no_finding_is_lost_and_only_links_merge(random):
    evidence = any_evidence(random)
    groups = labels(evidence)
    assert sorted(id_ for group in groups for id_ in group.findings) == sorted(each.id for each in evidence.findings)

    responses = [each for review in evidence.cross_reviews for each in review.responses]
    links = [{each.finding, each.own} for each in responses if each.own]
    for group in groups:
        reached = {group.findings[0]}
        for _ in links:
            reached = reached.union(*(link for link in links if link & reached))
        assert reached == set(group.findings)

        said = {each.stance for each in responses if each.finding in reached}
        matches = {"disputed": "refute" in said, "cross-validated": len(reached) > 1, "consensus": "confirm" in said}
        assert group.label == next((label for label, matched in matches.items() if matched), "solo")
        if any(each.file == "old.py" for each in evidence.findings if each.id in reached):
            assert not group.fixed_automatically


@seeded
@given(randoms)
def test_nothing_with_a_finding_an_error_or_a_missing_audit_is_approved(random):
    evidence = any_evidence(random) if random.random() < 0.3 else clean()
    kept = [each for each in evidence.readings if random.random() < 0.85]
    errors, check = (
        random.choice([[], [], ["It was malformed."]]),
        random.choice([*CheckState, *[CheckState.GREEN] * 5]),
    )
    evidence = evidence.model_copy(update={"readings": kept, "errors": errors, "check": check})

    verdict = judge(evidence, TREE)
    flawless = len(kept) == 3 and not evidence.findings and not errors and check == "green"
    assert (verdict.status == "approved") == flawless == (verdict.reasons == [])
    assert verdict.status == "pending" or len(kept) == 3


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_alone_prevents_approval(flaw):
    assert judge(clean(), TREE).status == "approved"
    evidence = FLAWS[flaw]()
    assert judge(evidence, evidence.tree).status != "approved"


@pytest.mark.parametrize("delivered", ["b" * 40, None])
def test_an_audit_of_another_tree_than_the_delivered_one_is_pending(delivered):
    assert judge(clean(), delivered).status == judge(None, delivered).status == "pending"


@seeded
@given(
    randoms,
    st.sampled_from(
        [("1-A99", "1-B1"), ("1-A1", "1-B99"), ("1-R1", "1-B1"), ("1-A1", "1-R1"), ("1-B1", "1-A1"), ("1-A1", None)]
    ),
)
def test_links_to_unknown_findings_are_errors_and_merge_nothing(random, link):
    readings = [reading(seat, random.randint(1, 3), random) for seat in SEATS]
    review = CrossReview(agent="bo", responses=[Response(finding=link[0], stance="link", own=link[1])])
    evidence = evidence_of(readings, [review])
    assert "error" in [reason.cause for reason in judge(evidence, TREE).reasons]
    assert {(len(group.findings), group.label) for group in labels(evidence)} == {(1, "solo")}


def test_a_record_that_states_more_than_its_evidence_is_found_out():
    pipeline = Bench("standard", {"audit-1-a": found(finding())}).run()
    approved = Bench("standard").run()
    examination = pipeline.examination
    lenient = approved.examination.model_copy(
        update={"evidence": approved.examination.evidence.model_copy(update={"auditors": []})}
    )
    forgeries = [
        pipeline.model_copy(update={"verdict": approved.verdict, "status": approved.status}),
        pipeline.model_copy(update={"examinations": [examination.model_copy(update={"groups": []})]}),
        pipeline.model_copy(update={"examinations": [examination.model_copy(update={"verdict": approved.verdict})]}),
        approved.model_copy(update={"examinations": [lenient]}),
        approved.model_copy(update={"tree": "b" * 40}),
    ]
    assert [len(discrepancies(forgery)) for forgery in forgeries] == [1] * 5
