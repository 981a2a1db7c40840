"""`domo demo --agora`, as a newcomer types it."""

import subprocess

import pytest

from tests.cli.stacks import DOMO, environment


@pytest.mark.slow
def test_the_demo_shows_a_bug_that_the_review_passes_and_the_blind_audit_catches(tmp_path):
    env = {name: value for name, value in environment(tmp_path / "config").items() if not name.endswith("_API_KEY")}
    argv = [*DOMO, "demo", "--agora", "--report", "demo.html"]
    demo = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=600)
    print(demo.stdout, demo.stderr)

    assert demo.returncode == 0
    for said in (
        "Conformance review by scripted-b: 0 findings",
        "1-A1, 1-B1 at greet.sh:3 (high, cross-validated, missed by the review)",
        "prints `Hello, Ada! Hello, Lovelace!`",
        "Queue 1 has landed",
        "Verified: the checksum matches",
    ):
        assert said in demo.stdout
    assert "Its checksum does not match" in demo.stderr
    assert "A name with a space is greeted as two people." in (tmp_path / "demo.html").read_text()
