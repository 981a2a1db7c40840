"""Secrets in text and in logs."""

import base64
import json
import logging
from itertools import pairwise

import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

from domo_runtime import logs
from domo_runtime.redaction import Redactor

SECRET = 'sk-"pässword"/123456'


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.lists(st.integers(0, 70), max_size=8))
def test_a_secret_is_redacted_wherever_a_stream_is_cut(cuts):
    stream = f"sk-not {SECRET} and {SECRET}, sk-"
    edges = [0, *sorted(cuts), len(stream)]
    redactor, shown, rest = Redactor([SECRET]), "", ""
    for start, end in pairwise(edges):
        safe, rest = redactor.split(rest + stream[start:end])
        shown += safe
    assert shown + rest == "sk-not [redacted] and [redacted], sk-"


def test_its_usual_disguises_are_known():
    redact = Redactor([SECRET, "-----BEGIN KEY-----\nabcdefghijklmnopqrstuvwxyz\n-----END KEY-----"])
    assert redact(json.dumps({"key": SECRET})) == '{"key": "[redacted]"}'
    assert redact(json.dumps({"key": SECRET}, ensure_ascii=False)) == '{"key": "[redacted]"}'
    assert redact(base64.b64encode(f"{SECRET}\n".encode()).decode()).startswith("[redacted]")
    assert redact("2: abcdefghijklmnopqrstuvwxyz") == "2: [redacted]"


def test_a_log_line_is_json_with_the_request_id_and_without_secrets(log):
    logs.conceal(SECRET)
    with logs.request_context("abc"):
        structlog.get_logger("ours").info("asked", key=SECRET)
        logging.getLogger("a.library").error("failed", exc_info=ValueError(SECRET))
    ours, theirs = map(json.loads, log.getvalue().splitlines())
    assert (ours["key"], ours["request_id"]) == ("[redacted]", "abc")
    assert (theirs["exception"], theirs["request_id"]) == ("ValueError: [redacted]", "abc")
