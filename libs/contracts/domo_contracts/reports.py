"""A pipeline's report: its record as canonical JSON, with a checksum. It is a stored format, which never changes.

A report has exactly one spelling, so a file that parses to the same values in any other is refused as changed.
"""

import codecs
import hashlib
import json
import re
from typing import Any, Literal

from pydantic import ValidationError

from domo_contracts import limits
from domo_contracts.discrepancies import discrepancies
from domo_contracts.pipelines import Pipeline
from domo_contracts.values import Model, gist

VERSION: Literal[1] = 1
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_FAULTS_TOLD = 5


class Contents(Model):
    version: Literal[1]
    pipeline: Pipeline


class Report(Model):
    report: Contents
    sha256: str
    """Of the bytes of `report`, as they stand in the file."""

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Report":
        contents = Contents(version=VERSION, pipeline=pipeline)
        return cls(report=contents, sha256=_checksum(contents.model_dump(mode="json")))

    def file(self) -> bytes:
        return _canonical(self.model_dump(mode="json")) + b"\n"


class Unverified(Exception):
    """Its text says why the file is not a true report."""


def verified(file: bytes) -> Report:
    document = _parsed(file)
    if not isinstance(document, dict) or document.keys() != {"report", "sha256"}:
        raise Unverified("It is JSON, but no report: a report has the members `report` and `sha256`, and no other.")
    contents = document["report"]
    if document["sha256"] != _checksum(contents):
        raise Unverified("Its checksum does not match: the report was changed after it was exported.")
    if file != (original := _canonical(document) + b"\n"):
        raise Unverified(_respelling(file, original))
    if isinstance(contents, dict) and type(version := contents.get("version")) is int and version > VERSION:
        raise Unverified(f"It is of version {version}, and this domo knows only version {VERSION}. Upgrade domo.")
    try:
        report = Report.model_validate_json(file, strict=True)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        place = gist(".".join(map(str, fault["loc"])))
        raise Unverified(f"Its checksum matches, but it holds no pipeline's record. {place}: {fault['msg']}.") from None
    if found := discrepancies(report.report.pipeline):
        raise Unverified(" ".join(["Its checksum matches, but it contradicts itself.", *found[:_FAULTS_TOLD]]))
    return report


def _canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode("ascii")


def _checksum(contents: object) -> str:
    return hashlib.sha256(_canonical(contents)).hexdigest()


def _parsed(file: bytes) -> Any:
    if file.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        raise Unverified("It is HTML, which is for reading. Verify the JSON report whose checksum it shows.")
    # Counted before it is parsed: a file of tiny values takes hundreds of times its size to parse and to refuse.
    if sum(map(_STRING.sub(b"", file).count, (b",", b"[", b"{"))) > limits.REPORT_VALUES:
        raise Unverified(f"It has more than {limits.REPORT_VALUES:,} values, which is the most that a report may have.")
    try:
        return json.loads(file, object_pairs_hook=_members, parse_constant=_no_number)
    except (ValueError, RecursionError):
        raise Unverified("It is not JSON: the file is cut short or damaged, or it is no report.") from None


def _no_number(word: str) -> None:
    raise ValueError(word)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise Unverified(f"It was changed: {name[:60]!a} is there twice, and programs differ on which one counts.")
        members[name] = value
    return members


def _respelling(file: bytes, original: bytes) -> str:
    """What happened to a file whose values are still those of the export."""
    text = file.removeprefix(codecs.BOM_UTF8)
    if text.rstrip(b"\r\n") != original.rstrip(b"\n"):
        return (
            "Its values match the checksum, but its spacing, order or encoding was changed, as a formatter would. "
            "A report is verified byte for byte: export it again."
        )
    changes = ["a byte-order mark was added"] * (text != file) + ["its line ending was changed"] * (text != original)
    return (
        f"Its contents match the checksum, but {' and '.join(changes)}, as an editor or git would. A report is "
        "verified byte for byte: export it again, and mark it `-text` in .gitattributes if git keeps it."
    )
