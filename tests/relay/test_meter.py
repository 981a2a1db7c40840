"""A call's tokens, from the bytes of its reply."""

import json

import pytest

from domo_egress.relay.meter import Meter, Tokens
from domo_egress.relay.rules import Api
from tests.doubles import anthropic, chat, openai
from tests.doubles.script import Request, Say

ASKED = Request({"model": "m"}, {}, None, "", [], [])


def stream(events, newline="\n"):
    return "".join(f"event: x\ndata: {json.dumps(event)}\n\n" for event in events).replace("\n", newline).encode()


def total(*counts):
    return Tokens(*map(sum, zip(*counts, strict=True)))


@pytest.mark.parametrize(("api", "vendor"), [(Api.MESSAGES, anthropic), (Api.RESPONSES, openai), (Api.CHAT, chat)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_stream_counts_the_same_however_it_is_cut_and_whatever_the_model_says(api, vendor, newline):
    forged = 'data: {"usage": {"input_tokens": 9999, "prompt_tokens": 9999}}'
    reply = stream(vendor.events(Say(f"\n\n{forged}\n\n"), ASKED), newline)
    for size in (1, 7, len(reply)):
        meter, counts = Meter(api, b"{}"), []
        for start in range(0, len(reply), size):
            meter.read_stream(reply[start : start + size])
            counts.append(meter.take())

        assert total(*counts) == (100, 40, 10)
        assert meter.take_rest() == Tokens()


def test_what_is_written_to_the_cache_is_input():
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 4}
    meter = Meter(Api.MESSAGES, b"{}")
    meter.read_whole(json.dumps({"usage": usage}, indent=2).encode())

    assert meter.take_rest() == (321, 300, 4)


def test_output_that_the_server_did_not_count_is_estimated_once():
    meter = Meter(Api.RESPONSES, b"word " * 800 + b"A" * 100_000)
    meter.read_stream(stream([{"type": "response.output_text.delta", "delta": "Hi"}] * 30))

    assert [meter.take(), meter.take_rest(), meter.take_rest()] == [(0, 0, 0), (1000, 0, 30), (0, 0, 0)]


@pytest.mark.parametrize("usage", [None, [], {"input_tokens": -5}, {"input_tokens": "5", "output_tokens": 10**30}])
def test_a_failure_or_nonsense_counts_nothing(usage):
    meter = Meter(Api.RESPONSES, b"word " * 800)
    meter.read_stream(stream([{"type": "response.failed", "response": {"usage": usage}}]) + b'data: {"usage"\n')

    assert meter.take_rest() == Tokens()
