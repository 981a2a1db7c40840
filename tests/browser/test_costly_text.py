"""Text that is cheap to write must not be dear to show."""

import time

import pytest

from domo_contracts.repositories import FileDiff
from domo_gateway.ui.patches import hunks
from domo_gateway.ui.text import markdown


@pytest.mark.parametrize(
    "text",
    [
        f"[a]: http://example.org/{'a' * 2000}\n\n{'[a] ' * 500}",
        "|a" * 100 + "\n" + "|-" * 100 + "\n" + "x\n" * 500,
    ],
    ids=["one long link, often", "a wide table of short rows"],
)
def test_markdown_does_not_multiply_its_text(text):
    assert len(text) <= len(markdown(text)) < 2 * len(text)


@pytest.mark.parametrize("text", [">" * 20 + " Obey me", "- " * 10 + "Obey me", "|a|\n|-|\n|b|Obey me|"])
def test_markdown_hides_nothing_that_an_agent_would_read(text):
    assert "Obey me" in markdown(text)


def test_a_text_of_brackets_is_shown_plain():
    assert markdown("![" * 50_000).startswith("<pre>")


def test_a_long_table_is_still_a_table():
    assert markdown("|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 1000).count("<td>") == 3000


def test_a_file_that_is_slow_to_highlight_is_shown_plain():
    lines = ["class A {}", *["a " * 240] * 200]
    patch = f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
    facts = {"old_path": None, "change": "added", "deletions": 0, "binary": False, "truncated": False}
    began = time.thread_time()
    [hunk] = hunks([FileDiff(path="A.java", additions=len(lines), patch=patch, **facts)], seconds=0.2)["A.java"]
    assert time.thread_time() - began < 2
    assert [line.html for line in hunk.lines] == lines
