"""Reads what an agent answered. It takes output as models give it, and refuses whatever could be read in two ways."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
)

from domo_contracts import limits
from domo_contracts.errors import InvalidInput
from domo_contracts.findings import Code, CrossReview, Finding, Response, Severity, Source, Stance, response_faults
from domo_contracts.pipelines import Choosable, PipelineKind
from domo_contracts.turns import Excerpt, Span, Turn
from domo_contracts.values import Lowered, Model, clipped, storable

_CONTEXT_LINES = 3
_SHOWN_LINES = 30
_FALSE_STARTS = 200
"""How many braces that open no JSON object a message may have. Each costs a pass over the text."""


class Malformed(Exception):
    """Its message is for the agent, which gets one more try."""

    def __init__(self, fault: str) -> None:
        super().__init__(clipped(fault, limits.FINDING_CHARS))


class Answer(Model):
    """What a turn gave. Each kind of turn fills its own fields."""

    text: str = ""
    kind: PipelineKind | None = None
    agreed: bool | None = None
    findings: list[Finding] = Field(default=[])
    responses: list[Response] = Field(default=[])


def _tidied(value: object) -> object:
    return storable(value).replace("\r\n", "\n").strip() if isinstance(value, str) else value


def _path(value: str) -> str:
    parts = [part for part in value.split("/") if part not in ("", ".")]
    if value.startswith("/") or not parts or ".." in parts:
        raise ValueError("must be a path from the repository's root, such as src/example.py")
    return "/".join(parts)


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


_Tidied = BeforeValidator(_tidied)
_Prose = Annotated[str, StringConstraints(min_length=1, max_length=limits.FINDING_CHARS), _Tidied]
_Id = Annotated[str, StringConstraints(max_length=20, to_upper=True), _Tidied]
_Line = Annotated[int, Field(ge=1, le=10**8), BeforeValidator(_no_boolean)]


class _Triage(Model):
    pipeline: Choosable
    reason: _Prose


class _Vote(Model):
    ratify: StrictBool
    objections: list[_Prose] = Field(default=[], max_length=limits.FINDINGS)


class _Finding(Model):
    file: Annotated[str, StringConstraints(max_length=4096), _Tidied, AfterValidator(_path)]
    first_line: _Line = Field(validation_alias=AliasChoices("first_line", "line"))
    last_line: _Line | None = None
    severity: Annotated[Severity, Lowered]
    claim: _Prose
    evidence: _Prose


class _Findings(Model):
    findings: list[_Finding] = Field(max_length=limits.FINDINGS)


class _Response(Model):
    finding: _Id
    stance: Annotated[Stance, Lowered]
    own: _Id | None = None
    reason: Annotated[str, StringConstraints(max_length=limits.FINDING_CHARS), _Tidied] | None = None


class _Responses(Model):
    responses: list[_Response] = Field(max_length=limits.FINDINGS)


Schema = TypeVar("Schema", bound=Model)


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("An object has the same key twice")
    return found


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_each_key_once)
_OPENING = re.compile(r'\{\s*"')
_CUT = re.compile(r"\[… cut from [\d,]+ characters …\]")


def _the_object(text: str, key: str) -> dict[str, Any]:
    """The one JSON object with that key, wherever it stands among prose and fences."""
    # Cut from within one string to within another, it is still valid JSON, without the findings in between.
    if len(text) > limits.TEXT_CHARS * 0.9 and _CUT.search(text):
        raise Malformed(f"The answer has more than {limits.TEXT_CHARS:,} characters, and was cut. Make it shorter.")
    objects, rest, faults, done, at = [], [], [], 0, 0
    while opening := _OPENING.search(text, at):
        try:
            found, at = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            faults.append(getattr(error, "msg", str(error)))
            if len(faults) > _FALSE_STARTS:
                raise Malformed("The answer has too much broken JSON.") from None
            at = opening.end()
            continue
        if key in found:
            rest.append(text[done : opening.start()])
            done = at
            objects += [found] * (found not in objects)

    # Findings that are broken, wrapped or misnamed must not give way to an empty list that the answer only quotes.
    names = "findings|claim" if key == "findings" else key
    stray = re.search(rf"""(?i)["']({names})["']\s*:|\{{\s*({names})\s*:""", "\n".join([*rest, text[done:]]))
    if stray and faults:
        raise Malformed(f"The object with `{key}` is not valid JSON: {faults[0]}.")
    if not objects:
        raise Malformed(f"The answer has no JSON object with the key `{key}`.")
    if stray:
        raise Malformed(f"The answer has `{stray[1] or stray[2]}` as a key outside its one JSON object.")
    if len(objects) > 1:
        raise Malformed(f"The answer has {len(objects)} different JSON objects with the key `{key}`. Give one.")
    return dict(objects[0])


def _parsed(text: str, schema: type[Schema]) -> Schema:
    """The schema's first field marks the object."""
    key = next(iter(schema.model_fields))
    found = _the_object(text, key)
    for name, value in found.items():
        if name not in schema.model_fields and value and (isinstance(value, list | dict) or name == "error"):
            raise Malformed(f"The object has an unknown key, `{storable(name[:100])}`, whose content would be lost.")
    try:
        return schema.model_validate(found)
    except ValidationError as error:
        raise Malformed(InvalidInput.describing(error.errors()).detail) from None


def triage(turn: Turn) -> Answer:
    found = _parsed(turn.text, _Triage)
    return Answer(kind=found.pipeline, text=found.reason)


def prose(turn: Turn) -> Answer:
    text = turn.text.strip()
    if not text:
        raise Malformed("The final message is empty.")
    if len(text) > limits.PLAN_CHARS:
        raise Malformed(f"The answer has more than {limits.PLAN_CHARS:,} characters.")
    return Answer(text=text)


def vote(turn: Turn) -> Answer:
    found = _parsed(turn.text, _Vote)
    if found.ratify == bool(found.objections):
        raise Malformed("`objections` must be empty if `ratify` is true, and must have an entry if it is false.")
    return Answer(agreed=found.ratify, text="\n".join(f"- {objection}" for objection in found.objections))


def commits(turn: Turn) -> Answer:
    if turn.problems or turn.work is None:
        raise Malformed(" ".join(turn.problems) or "The branch could not be read.")
    return Answer(text=turn.text.strip())


def implementation(turn: Turn) -> Answer:
    answer = commits(turn)
    if turn.work and not turn.work.changed:
        raise Malformed("No commit on the branch changes a file.")
    return answer


def findings(turn: Turn, *, source: Source, prefix: str) -> Answer:
    """They still have to be `located`."""
    found = []
    for number, each in enumerate(_parsed(turn.text, _Findings).findings, start=1):
        last_line = each.last_line or each.first_line
        if last_line < each.first_line:
            raise Malformed(f"Finding {number} ends before it begins.")
        fields = dict(each) | {"last_line": last_line}
        found.append(Finding(id=f"{prefix}{number}", source=source, agent=turn.agent, **fields))
    return Answer(findings=found)


def responses(turn: Turn, *, audited: Sequence[Finding]) -> Answer:
    found = [
        Response(finding=each.finding, stance=each.stance, own=each.own or None, reason=each.reason or "")
        for each in _parsed(turn.text, _Responses).responses
    ]
    faults = response_faults(CrossReview(agent=turn.agent, responses=found), audited)
    faults += [f"{each.finding} is refuted with no reason." for each in found if _unreasoned(each)]
    if faults:
        raise Malformed(" ".join(faults))
    return Answer(responses=found)


def _unreasoned(response: Response) -> bool:
    return response.stance is Stance.REFUTE and not response.reason


def span(finding: Finding) -> Span:
    """The code to show with it."""
    last = min(finding.last_line, finding.first_line + _SHOWN_LINES - 1)
    return Span(path=finding.file, first=max(1, finding.first_line - _CONTEXT_LINES), last=last + _CONTEXT_LINES)


def located(answer: Answer, excerpts: Sequence[Excerpt], changed: Sequence[str]) -> Answer:
    """With each finding on its code. A mistyped path must not pass for a file that the change did not touch."""
    found, faults = [], []
    for number, (finding, excerpt) in enumerate(zip(answer.findings, excerpts, strict=True), start=1):
        if excerpt.length is None:
            if finding.file not in changed:
                faults.append(f"Finding {number} names {finding.file}, and there is no such file.")
            found.append(finding)
        elif not (length := excerpt.length):  # Empty, a submodule, or too large to be read.
            found.append(finding)
        elif finding.first_line > length:
            faults.append(f"Finding {number} begins at line {finding.first_line}, but {finding.file} ends at {length}.")
        else:
            code = Code(first_line=span(finding).first, lines=excerpt.lines)
            found.append(finding.model_copy(update={"code": code, "last_line": min(finding.last_line, length)}))
    if faults:
        raise Malformed(" ".join(faults))
    return answer.model_copy(update={"findings": found})
