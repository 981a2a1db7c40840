"""Answers as models really give them."""

import json

import pytest

from domo_agora import answers
from domo_contracts import limits
from domo_contracts.findings import Source
from domo_contracts.turns import Excerpt, Turn
from domo_contracts.values import clipped
from tests.agora.bench import finding, found, stances

GOOD = found(finding("src/app.py"))


def turn(text, agent="ada"):
    return Turn(key="k", step=1, agent=agent, state="done", text=text)


def audit(text):
    return answers.findings(turn(text), source=Source.AUDIT, prefix="1-A")


@pytest.mark.parametrize(
    "text",
    [
        f"I read it all.\n\n```json\n{json.dumps(json.loads(GOOD), indent=2)}\n```\n\nThat is all {{really}}.",
        f"\ufeff```JSON\r\n{GOOD}\r\n```\r\n",
        f'The config is {{"debug": true}}, and `{{"a": ` is cut.\n~~~\n{GOOD}\n~~~',
        f"{GOOD}\nOnce more:\n{GOOD}",
        GOOD.replace('{"findings"', '{"summary": "One bug.", "notes": [], "findings"'),
        found(finding(" ./src//app.py ", " High", claim="It is wrong.\r\n", first_line="1", last_line=None, id=7)),
        GOOD.replace("first_line", "line"),
    ],
)
def test_the_same_answer_in_any_dress(text):
    assert audit(text) == audit(GOOD)
    assert [(each.id, each.file, each.last_line) for each in audit(text).findings] == [("1-A1", "src/app.py", 1)]


def test_what_a_finding_quotes_stays_text():
    claim = 'It prints ```json\n{"findings": []}\n``` for "città" \0 \ud800'
    [each] = audit(found(finding("città/語.py", claim=claim)).replace("\\n", "\n")).findings
    assert (each.file, each.claim) == ("città/語.py", claim[:-3] + "\ufffd \ufffd")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "no JSON object"),
        ("No findings.", "no JSON object"),
        ("[]", "no JSON object"),
        (f'{{"result": {GOOD}}}', "no JSON object"),
        (f"{found()} or rather {GOOD}", "2 different JSON objects"),
        (f"Unlike {found()}, I have: {GOOD[:-20]}", "not valid JSON"),
        (f"Unlike {found()}, I have: {GOOD.replace(chr(34), chr(39))}", "as a key outside"),
        (f'Unlike {found()}: {{"result": {GOOD}}}', "`findings` as a key outside"),
        (f"Unlike {found()}: {GOOD.replace('findings', 'issues')}", "`claim` as a key outside"),
        (f"Unlike {found()}: {json.dumps([finding()])}", "`claim` as a key outside"),
        (f"Unlike {found()}: {GOOD.replace(chr(34), '')}", "`findings` as a key outside"),
        ('{"findings": [], "error": "My shell does not start."}', "unknown key, `error`"),
        (clipped(found(*[finding(claim="long " * 100, evidence="long " * 600)] * 40), limits.TEXT_CHARS), "was cut"),
        (GOOD[:-1] + ', "findings": []}', "same key twice"),
        (json.dumps({"findings": [], "others": [finding()]}), "unknown key, `others`"),
        ('{"findings": null}', "findings: Input should be a valid list"),
        ('{"a":' * 20_000, "too much broken JSON"),
        (found(finding("/work/app.py")), "from the repository's root"),
        (found(finding("../app.py")), "from the repository's root"),
        (found(finding(severity="bad")), "severity"),
        (found(finding(claim=" ")), "claim"),
        (found(finding(first_line=0)), "first_line"),
        (found(finding(first_line=True)), "first_line"),
        (found(finding(first_line="3-5")), "first_line"),
        (found(finding(first_line=5, last_line=3)), "ends before it begins"),
        (found(*[finding()] * 51), "at most 50"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_missing_or_ambiguous_is_refused(text, fault):
    with pytest.raises(answers.Malformed, match=fault):
        audit(text)


def test_a_finding_must_be_on_code_that_exists_or_that_the_change_deleted():
    answer = audit(found(finding("a.py", first_line=5, last_line=900), finding("gone.py")))
    there, missing = Excerpt(lines=["two", "three"], length=6), Excerpt(lines=[], length=None)
    first, second = answers.located(answer, [there, missing], ["gone.py"]).findings
    assert (first.last_line, first.code.first_line, first.code.lines, second.code) == (6, 2, ["two", "three"], None)
    with pytest.raises(answers.Malformed, match=r"a\.py ends at 4.*gone\.py, and there is no such file"):
        answers.located(answer, [Excerpt(lines=[], length=4), missing], [])
    too_large = Excerpt(lines=[], length=0)
    assert answers.located(answer, [too_large, missing], ["gone.py"]) == answer


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (stances((" 1-a1", "Confirm", "")), None),
        (stances(("1-A1", "confirm"), ("1-A1", "refute")), "more than one response"),
        (stances(("1-A1", "link", "1-B1")), "no own finding"),
        (stances(("1-A1", "confirm", "1-A1")), "is no link"),
        (stances(("1-A1", "agree")), "stance"),
        ('{"responses": [{"finding": "1-A1", "stance": "refute"}]}', "no reason"),
    ],
)
def test_a_cross_review_takes_one_clear_stance(text, fault):
    def read():
        return answers.responses(turn(text, "bo"), audited=audit(GOOD).findings).responses

    if fault is None:
        assert [(each.finding, each.stance, each.own) for each in read()] == [("1-A1", "confirm", None)]
    else:
        with pytest.raises(answers.Malformed, match=fault):
            read()


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (answers.vote, '{"ratify": true, "objections": ["But no."]}'),
        (answers.vote, '{"ratify": false}'),
        (answers.vote, '{"ratify": "no"}'),
        (answers.triage, '{"pipeline": "gate", "reason": "Why not."}'),
        (answers.triage, '{"pipeline": "fast"}'),
        (answers.prose, "long " * 10_001),
    ],
    ids=range(6),
)
def test_other_answers_are_refused_alike(read, text):
    with pytest.raises(answers.Malformed):
        read(turn(text))


def test_uncommitted_work_is_refused():
    with pytest.raises(answers.Malformed, match="not committed"):
        answers.commits(turn("Done.").model_copy(update={"problems": ["a.py is not committed."]}))
