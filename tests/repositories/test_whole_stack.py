"""A repository with submodules, a large file and a supplied file, from `domo up` to the remote."""

import json

import pytest

from tests.e2e.conftest import stack  # noqa: F401
from tests.repositories.stories import LFS, clone_of, link, publish, store, stored
from tests.support.repositories import bare_remote, git

KEY = "sk-live-4f9a8b7c6d"
BUILD = f"""
test "$(cat lib/lib.txt lib/inner/inner.txt lib/font.bin logo.bin)" = "$1 inner font logo"
. ./.env; test "$API_KEY" = "$(printf %s%s {KEY[:5]} {KEY[5:]})"; echo "built with $API_KEY"
git submodule update --init --recursive; git lfs pull
test -z "$(git status --porcelain)"
"""
AGENT = """
if grep -q 'rewrite the history'; then
    git reset -q HEAD~
    test "$(cat new.bin)" = fresh
else
    sh -e build.sh old
    git -C lib fetch -q; git -C lib checkout -q origin/main
    printf fresh >new.bin; git add -A; git commit -qm 'Move the library, and add a picture'
    git add --force .env; git commit -qm 'Add the settings'
fi
echo Done.
"""


@pytest.mark.slow
async def test_a_real_repository_builds_in_the_cage_and_lands_without_its_supplied_file(stack, tmp_path):  # noqa: F811
    inner = bare_remote(tmp_path / "inner.git", {"inner.txt": "inner "})
    lib = bare_remote(tmp_path / "lib.git", {**LFS, "lib.txt": "old "})
    link(clone_of(lib), "inner", "../inner.git", git(inner, "rev-parse", "main"))
    pinned = publish(lib, {"font.bin": store(lib, b"font ")})
    newer = publish(lib, {"lib.txt": "new "})
    remote = bare_remote(tmp_path / "shop.git", {**LFS, "build.sh": BUILD})
    link(clone_of(remote), "lib", "../lib.git", pinned)
    publish(remote, {"logo.bin": store(remote, b"logo")})

    await stack.up()
    op = stack.operator
    await op.put("/secrets/env", value=f"PORT=8000\nAPI_KEY={KEY}\n")
    commands = {"setup": "test -s .env", "check": 'sh -e build.sh new && test "$(cat new.bin)" = fresh'}
    await op.post(
        "/projects", name="shop", repo=str(remote), min_docs=[], landing="auto", files={".env": "env"}, **commands
    )
    await stack.add_script(AGENT)
    queue = await op.start("Work", cap=2)
    try:
        landed = await op.until(queue, outcome="landed", within=180)
    finally:
        transcript = json.dumps(await op.transcript(queue), indent=1)
        print(transcript)

    assert "holds `.env`" in landed["steps"][1]["prompt"]
    assert git(remote, "rev-parse", "main:lib") == newer
    assert stored(remote, b"fresh").read_bytes() == b"fresh"
    assert git(remote, "log", "--all", "--", ".env") == ""
    assert transcript.count("built with [redacted]") >= 2
    assert KEY not in transcript
