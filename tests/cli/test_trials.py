"""`domo doctor --project`."""

import json

from tests.support.repositories import bare_remote


def test_the_doctor_tries_a_project_and_explains_a_failure(domo, name, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/answer").write_text("forty-two\n")
    options = ("--name", name, "--check", f"cat {tmp_path}/data/answer", "--cache", "~/.cache/uv/")
    added = domo.run("projects", "add", bare_remote(tmp_path / "remote.git"), *options)
    assert f"domo doctor --project {name}" in added.out

    failed = domo.run("doctor", "--project", name, "--json")
    report = json.loads(failed.out)
    assert (failed.code, report["ok"]) == (1, False)
    assert f"Add `{tmp_path}/data` to the project's read paths." in report["run"]["detail"]

    assert domo.json("projects", "set", name, "--read", tmp_path / "data")["caches"] == [".cache/uv"]
    domo("projects", "clear-caches", name)
    passed = domo.run("doctor", "--project", name)
    assert (passed.code, "forty-two" in passed.out, "pass in the cage, on" in passed.out) == (0, True, True)
    assert "There is no project 'nothing'" in domo.run("doctor", "--project", "nothing").err

    domo("projects", "set", name, "--setup", "git ls-remote https://packages.test/shop.git")
    refused = domo.run("doctor", "--project", name)
    assert (refused.code, f"$ domo hosts allow {name} packages.test" in refused.out) == (1, True)
