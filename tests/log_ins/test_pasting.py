"""A token from `claude setup-token`, as people copy it."""

import pytest
from pydantic import ValidationError

from domo_contracts.log_ins import ClaudeToken

TOKEN = "sk-ant-oat01-" + "Zk3_qP-7xW" * 9 + "hQgAA"
HEAD, TAIL = TOKEN[:79], TOKEN[79:]


@pytest.mark.parametrize(
    "pasted",
    [
        TOKEN,
        f"\ufeff  {TOKEN} \r\n",
        f" {HEAD}\r\n {TAIL}\r\n",
        f"{HEAD}\n\n{TAIL}",
        f"{HEAD} {TAIL}",
        f"{HEAD}\xa0\u200b{TAIL}",
        f"{TOKEN[:5]}\n{TOKEN[5:]}",
        f"{TOKEN[:95]}\n{TOKEN[95:100]} {TOKEN[100:]}",
        "\n".join(TOKEN[start : start + 30] for start in range(0, len(TOKEN), 30)),
        f"\u2502 {HEAD} \u2502\n\u2502 {TAIL}    \u2502",
        f'export CLAUDE_CODE_OAUTH_TOKEN="{HEAD}\\\n{TAIL}"',
        f"Your OAuth token (valid for 1 year):\n\n{HEAD}\n{TAIL}\n\nStore this token securely. It is shown once.",
        f"{TOKEN}\nStore this token securely.\nUse it by setting: export CLAUDE_CODE_OAUTH_TOKEN=<token>",
    ],
)
def test_a_token_is_found_however_it_was_copied(pasted):
    assert ClaudeToken(token=pasted).token == TOKEN


@pytest.mark.parametrize(
    ("pasted", "complaint"),
    [
        ("", "begins with sk-ant-oat"),
        (TAIL, "begins with sk-ant-oat"),
        (f"{TOKEN}\n{TOKEN}", "one token"),
        (HEAD, "cut short"),
        (f"{HEAD}\nStore this token securely.", "cut short"),
        (f"{HEAD}\u2026", "no token has"),
        (f"{TOKEN} is my token", "other words"),
        (TOKEN.replace("oat01", "api03"), "is an API key"),
    ],
)
def test_anything_else_is_refused_without_being_repeated(pasted, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        ClaudeToken(token=pasted)
    assert "Zk3_" not in str(refusal.value)
