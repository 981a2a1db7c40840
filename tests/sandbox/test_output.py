"""From a command's bytes to a transcript's chunks."""

import itertools
import json
import time
import tracemalloc
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from domo_contracts import limits
from domo_contracts.orders import Lease
from domo_contracts.transcripts import Entry, EntryKind
from domo_runtime.redaction import MARK, Redactor
from domo_sandbox.runs.output import END_CHARS, EVENT_BYTES, Output
from domo_sandbox.runs.transcript import Transcript

SECRET = "sk-sécret-0123456789"


def read(line):
    return [Entry(kind=EntryKind.TEXT, text=json.loads(line)["text"])] if line.startswith("{") else None


def fresh():
    transcript = Transcript(Redactor([SECRET]))
    return transcript, Output(transcript, read)


def drained(transcript):
    entries = []
    while chunk := transcript.take():
        assert len(chunk) <= limits.PAGE_ITEMS
        assert sum(len(entry.text) for entry in chunk) <= limits.CHUNK_CHARS
        assert max(len(entry.text) for entry in chunk) <= limits.ENTRY_CHARS
        entries += chunk
    return entries


def test_events_and_plain_output_keep_their_order():
    transcript, output = fresh()
    output.stdout(b'one\ntwo\n{"text": "sa')
    output.stdout(b'id \\u0000\\ud800"}\nnul \0 and \xff\n{"text": "unended"}')
    output.close()
    assert [(entry.index, entry.kind, entry.text) for entry in drained(transcript)] == [
        (1, "output", "one\ntwo\n"),
        (2, "text", "said \ufffd\ufffd"),
        (3, "output", "nul \ufffd and \ufffd\n"),
        (4, "text", "unended"),
    ]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 60), max_size=8), st.sampled_from(["stdout", "stderr"]))
def test_a_secret_is_redacted_wherever_the_reads_cut_it(cuts, stream):
    transcript, output = fresh()
    data, entries = f"é {SECRET}{SECRET}\nsk-".encode(), []
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        getattr(output, stream)(data[start:end])
        entries += transcript.take()
    output.close()
    assert "".join(entry.text for entry in entries + drained(transcript)) == output.end == f"é {MARK}{MARK}\nsk-"


def test_a_long_event_is_redacted_before_it_is_cut():
    transcript, output = fresh()
    line = json.dumps({"text": f"head {SECRET * 300_000} tail"}).encode() + b"\n"
    for start in range(0, len(line), 65536):
        output.stdout(line[start : start + 65536])
    [entry] = drained(transcript)
    assert (entry.kind, entry.text[:5], entry.text[-5:]) == ("text", "head ", " tail")
    assert "sk-" not in entry.text
    assert "789" not in entry.text


def test_a_flood_without_a_newline_takes_bounded_memory_and_loses_only_its_middle():
    transcript, output = fresh()
    tracemalloc.start()
    output.stdout(b"first")
    for _ in range(400):
        output.stdout(b"x" * 2**18)
    output.stdout(b'last\n{"text": "still parsed"}\n')
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    entries = drained(transcript)
    assert peak < 1.5 * EVENT_BYTES
    assert (entries[0].text[:6], entries[-2].text[-6:], entries[-1].text) == ("firstx", "xlast\n", "still parsed")
    assert sum(after.index - before.index > 1 for before, after in itertools.pairwise(entries)) == 1
    assert len(output.end) == END_CHARS


async def test_a_run_that_never_pauses_sends_its_chunks_ever_more_rarely():
    transcript, sent = Transcript(Redactor([])), []

    async def append(*_, **__):
        sent.append(time.monotonic())
        transcript.add_output("more\n") if len(sent) < 4 else transcript.close()

    transcript.add_output("first\n")
    await transcript.send(SimpleNamespace(call=append), Lease(run=1, epoch=1))
    gaps = [later - earlier for earlier, later in itertools.pairwise(sent)]
    assert all(gap > least for gap, least in zip(gaps, (0.19, 0.39, 0.79), strict=True)), gaps
