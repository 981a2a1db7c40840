"""Text as people type and save it, and cutting it to size."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from domo_contracts import limits
from domo_contracts.queues import NewQueue
from domo_contracts.values import clipped, fair_share
from domo_contracts.vault import LogIn

quick = settings(derandomize=True, max_examples=100, database=None, deadline=None)


def test_saved_text_equals_clean_text():
    saved = NewQueue(project=" shop\n", title="\ufeff Add\r\n a  basket ", steps=["\ufeffOne.\r\n\r\n  Two 🧺.\r\n"])
    assert saved == NewQueue(project="shop", title="Add a basket", steps=["One.\n\n  Two 🧺."])
    assert LogIn(passphrase="cafe\u0301 noir ") == LogIn(passphrase="café noir")


@pytest.mark.parametrize("step", ["", " \r\n", "a\0b", "\ud800", "x" * (limits.TEXT_CHARS + 1)], ids=range(5))
def test_text_that_cannot_be_stored_is_refused(step):
    with pytest.raises(ValidationError, match=r"steps\.0"):
        NewQueue(project="shop", title="Work", steps=[step])


@quick
@given(st.lists(st.integers(0, 500).map("x".__mul__), max_size=20), st.integers(0, 3000))
def test_texts_clipped_to_their_fair_share_fit_the_budget(texts, budget):
    cut = [clipped(text, fair_share(texts, budget)) for text in texts]
    assert sum(map(len, cut)) <= budget
    assert (cut == texts) == (sum(map(len, texts)) <= budget)


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    stated = set(re.findall(r"\d+(?:,\d{3})*(?: [KMG]iB)?", page))
    for name, value in vars(limits).items():
        if name.isupper():
            spellings = {f"{value:,}", f"{value / 2**10:g} KiB", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"}
            assert spellings & stated, name
