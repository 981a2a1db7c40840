"""The JSON report, and `domo agora verify`. No stack runs here, and nobody is logged in."""

import hashlib
import json
from pathlib import Path

import pytest

from domo_contracts.queues import Outcome
from domo_contracts.reports import Report, Unverified, verified
from tests.agora.bench import Bench
from tests.cli.stacks import Domo, environment
from tests.observatory.records import FIRST, SECOND, examination, finding, record, retold

FILE = Report.of(record()).file()
APPROVED = {"status": "approved", "reasons": []}


def refusal(file):
    with pytest.raises(Unverified) as refused:
        verified(file)
    return str(refused.value)


def resealed(change):
    """As someone would who has read how the checksum is made."""
    contents = json.loads(FILE)["report"]
    change(contents)
    text = json.dumps(contents, sort_keys=True, separators=(",", ":"))
    return f'{{"report":{text},"sha256":"{hashlib.sha256(text.encode()).hexdigest()}"}}\n'.encode()


def test_a_report_is_the_record_in_ascii_with_the_checksum_of_the_bytes_that_the_manual_names():
    pipeline = retold(record(), "Größe 大小 \U0001f9fe \x1b[2J \u202e")
    file = Report.of(pipeline).file()

    assert verified(file).report.pipeline == pipeline
    assert file[:-1].decode("ascii").isprintable()
    assert hashlib.sha256(file[10:-78]).hexdigest() == json.loads(file)["sha256"]
    assert resealed(lambda _: None) == FILE


def test_a_report_of_version_1_verifies_for_ever():
    """Never write this file again: people hold others like it."""
    report = verified((Path(__file__).parent / "report-1.json").read_bytes())

    assert (report.report.version, report.report.pipeline.status) == (1, "refused")


def test_a_changed_byte_in_a_report_fails_verify():
    only = examination(2, SECOND, [finding("2-A1", "Too much.", evidence="Ran.").model_copy(update={"code": None})])
    short = {"phases": [], "examinations": [only], "verdict": only.verdict, "decisions": [], "question": None}
    short |= {"open_findings": 1, "caught": 1}
    file = Report.of(record().model_copy(update=short)).file()
    verified(file)
    for at, byte in enumerate(file):
        # Each place gets one kind of change, and the frame around the record gets them all.
        changes = (bytes([byte ^ 1]), b"", bytes([byte]) + b" ", bytes([byte ^ 0x20]))
        for change in changes if at < 12 or at > len(file) - 80 else [changes[at % 4]]:
            refusal(file[:at] + change + file[at + 1 :])


@pytest.mark.parametrize(
    ("file", "said"),
    [
        (FILE.replace(b"\n", b"\r\n"), "but its line ending was changed, as an editor or git"),
        (FILE.rstrip(), "but its line ending was changed"),
        (b"\xef\xbb\xbf" + FILE, "but a byte-order mark was added, as"),
        (b"\xef\xbb\xbf" + FILE + b"\n", "a byte-order mark was added and its line ending was changed"),
        (b"\xef\xbb\xbf" + FILE.replace(b"critical", b"low"), "checksum does not match"),
        (json.dumps(json.loads(FILE), indent=2).encode(), "spacing, order or encoding"),
        (FILE.decode().encode("utf-16"), "spacing, order or encoding"),
        (FILE.replace(b'"shop"', b'"\\u0073hop"'), "spacing, order or encoding"),
        (FILE.replace(b"3.49", b"3.490"), "spacing, order or encoding"),
        (FILE.replace(b'"status":', b'"status":"approved","status":', 1), "'status' is there twice"),
        (FILE[:-2] + b',"signed":true}\n', "no report"),
        (FILE[:900], "cut short"),
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[" + b"{}," * 100_000 + b"{}]", "more than 200,000 values"),
        (b'"' + b'\\",' * 300_000, "not JSON"),
        (resealed(lambda report: report["pipeline"].update(seconds=float("nan"))), "not JSON"),
        (b"[]", "no report"),
        (b"<!doctype html>", "Verify the JSON report"),
        (resealed(lambda report: report.update(version=2)), "version 2"),
        (resealed(lambda report: report["pipeline"].pop("verdict")), "report.pipeline.verdict: Field required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_refused_is_told_why(file, said):
    assert said in refusal(file)


def approve(pipeline):
    pipeline.update(verdict=APPROVED, status="approved")
    pipeline["examinations"][1]["verdict"] = APPROVED


def dismiss_the_auditors(pipeline):
    approve(pipeline)
    current = pipeline["examinations"][1]
    current["groups"] = []
    current["evidence"].update(auditors=[], cross_reviews=[], readings=current["evidence"]["readings"][:1])


def deciding(**fields):
    return lambda pipeline: pipeline["decisions"][0].update(fields)


def current_audit(pipeline):
    return pipeline["examinations"][1]["evidence"]["readings"][1]["findings"]


def flood(pipeline):
    findings = current_audit(pipeline)
    findings += [{**findings[0], "id": f"2-A{number}"} for number in range(3, 52)]


@pytest.mark.parametrize(
    ("doctor", "said"),
    [
        (approve, "which gives refused"),
        (lambda pipeline: pipeline.update(status="approved"), "which gives refused"),
        (lambda pipeline: pipeline.update(tree="0" * 40), "which gives pending"),
        (lambda pipeline: pipeline["examinations"][0]["groups"][0].update(label="disputed"), "labels of examination 1"),
        (lambda pipeline: pipeline["examinations"][1]["groups"].pop(), "labels of examination 2"),
        (dismiss_the_auditors, "not what this kind of pipeline requires"),
        (lambda pipeline: pipeline["examinations"][1].update(author="codex"), "not what this kind"),
        (lambda pipeline: pipeline["examinations"][0].update(number=2), "not numbered once each"),
        (lambda pipeline: current_audit(pipeline)[0].update(agent="nobody"), "reviewer and auditors can give"),
        (flood, "reviewer and auditors can give"),
        (lambda pipeline: pipeline.update(caught=0), "`caught` does not follow from the labels, which give 2"),
        (lambda pipeline: pipeline.update(open_findings=0), "`open_findings` does not follow"),
        (lambda pipeline: pipeline.update(commit="d" * 40), "not the one that was examined"),
        (lambda pipeline: pipeline["question"].update(actions=["merge"]), "The open question"),
        (lambda pipeline: pipeline["question"].update(tree=FIRST), "The open question"),
        (deciding(action="merge"), "Decision 1 (merge) is of a tree that has findings"),
        (deciding(void=False), "does not fit the delivered tree"),
        (deciding(tree="d" * 40), "not about a tree and findings that were examined"),
        (deciding(action="fix", findings=["9-A1"]), "not about a tree and findings that were examined"),
        (deciding(reason=None), "has no reason"),
        (lambda pipeline: pipeline.update(outcome="landed"), "no merge or override that stands"),
    ],
)
def test_a_doctored_report_with_a_fresh_checksum_fails_verify(doctor, said):
    assert said in refusal(resealed(lambda report: doctor(report["pipeline"])))


@pytest.mark.parametrize("kind", ["max", "gate"])
def test_an_honest_report_verifies_however_the_pipeline_ends(kind):
    bench = Bench(kind, {"audit": "?", "review-1": "?"})
    records = [bench.run(moves=0), bench.run(), bench.decide("override", reason="It is meant so.")]
    standing = bench.facts.standing
    for ending in ({"outcome": Outcome.CANCELLED}, {"outcome": Outcome.LANDED, "landed_commit": "d" * 40}):
        records.append(bench.stand(**{**dict(standing), "present": False, **ending}))

    assert [verified(Report.of(each).file()).report.pipeline for each in records] == records


def test_the_command_needs_no_stack_and_says_the_verdict_in_its_own_words(tmp_path):
    domo, file = Domo(environment(tmp_path / "config")), tmp_path / "report.json"
    file.write_bytes(resealed(lambda report: report["pipeline"]["verdict"]["reasons"][0].update(detail="Harmless.")))

    said = domo("agora", "verify", file)
    assert f"Verdict on tree {SECOND[:12]}: refused\n  The audit has 3 findings." in said
    assert domo.json("agora", "verify", "-", stdin=FILE)["sha256"] == json.loads(FILE)["sha256"]

    file.write_bytes(FILE.replace(b"refused", b"approved"))
    assert f"{file} is not verified. Its checksum does not match" in domo.fails("agora", "verify", file)
    assert "No such file" in domo.fails("agora", "verify", tmp_path / "none.json")
