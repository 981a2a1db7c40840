"""Text as people type and save it, and cutting it to size."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from domo_contracts import limits
from domo_contracts.cron import JobChange
from domo_contracts.projects import ProjectChange
from domo_contracts.queues import NewQueue
from domo_contracts.values import clipped, fair_share
from domo_contracts.vault import LogIn, SecretValue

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


def test_what_is_copied_from_a_page_loses_its_unseen_ends():
    assert NewQueue(project="\u200bshop\u200e\u00a0", title="Work", steps=["One"]).project == "shop"
    assert SecretValue(value="\u2060key\u200b\r\n").value == "key"
    assert ProjectChange(repo="https://example.org/shop.git\u200b").repo == "https://example.org/shop.git"


@pytest.mark.parametrize(
    "given", [lambda text: ProjectChange(check=text).check, lambda text: JobChange(command=text).command]
)
def test_a_command_with_a_false_space_or_quote_is_refused_unless_it_is_quoted(given):
    for typed, named in (("make\u00a0test", "no-break space"), ("pytest -k “a b”", "left double quotation mark")):
        with pytest.raises(ValidationError, match=named):
            given(typed)
    meant = 'grep \'“\' a && echo "\\"5\u00a0€" # It’s “fine”.\nmake'  # noqa: RUF001
    assert given(meant) == meant
