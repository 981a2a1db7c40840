"""What an auditor can find, in the real cage."""

import pytest

from domo_contracts import turns
from tests.repositories.stories import LFS, link, store
from tests.support.repositories import bare_remote, commit, git
from tests.support.waiting import eventually

MARKER = "PLANMARKER"
# The prompt's last line is the script. So the marker is in no agent's command, which every run of it would show.
OBEY = 'tail -n 1 > "$TMPDIR/script"; . "$TMPDIR/script"'
BUILD = f"""
echo 'total = 1' > cart.py; echo 'Said in $Format:%B$' > version; echo 'found = 1' > hidden.py
printf 'hidden.py export-ignore\\nversion export-subst\\n' >> .gitattributes
mkdir -p .claude/skills/x; for file in .claude/skills/x/SKILL.md AGENTS.md docs/rules.md; do echo {MARKER} > $file; done
git add --all; git commit -qm {MARKER}; echo {MARKER} | tee untracked ~/note $TMPDIR/note | domo-door write plan
echo {MARKER}
"""
SEARCH = """
set +e; echo "=files $(find . ! -type d | sort | xargs)"; echo "=home $(ls -A ~ | xargs)"; env
echo "=large $(cat logo.bin)"
echo "=history $(git log --all 2>/dev/null | wc -l)"; grep -rs PLAN.ARKER . ~ $TMPDIR ../given /dev/shm
for place in {places} /proc /proc/1/cmdline /tmp; do
  if [ -d $place ]; then ls $place; else cat $place; fi >/dev/null 2>&1 && echo "=open $place"; done
bash -c ': </dev/tcp/127.0.0.1/{door}' 2>/dev/null && echo =open door; command -v domo-door && echo =open tool
git config --global core.fsmonitor "git log > $HOME/history; false"; touch scribble; true
"""


@pytest.fixture
async def cage(world):
    """Before `agora`, without which the stack never counts as ready."""
    await world.start("sandbox")


def script(text):
    return text.strip().replace("do\n", "do ").replace("\n", "; ")


async def test_an_auditor_that_searches_the_disk_and_the_door_finds_only_the_tree(world, cage, agora):
    op, home = world.operator, world.wiring.home.path
    files = {"docs/rules.md": "Be brief.\n", "docs/AGENTS.md": "Be kind.\n"}
    await op.put("/secrets/env", value="DATABASE=a-secret-address")
    remote = await world.add_project(files=files, setup="touch ~/set-up")
    await op.patch("/projects/shop", files={".env": "env"})
    clone = remote.with_name("shop.git.clone")
    (clone / "CLAUDE.md").symlink_to("docs/rules.md")
    library = bare_remote(world.folder / "lib.git", {"lib.py": "pass\n"})
    link(clone, "lib", "../lib.git", git(library, "rev-parse", "main"))
    commit(clone, {**LFS, "logo.bin": store(remote, b"a logo")}, MARKER)
    git(clone, "push", "--quiet", "origin", "main")
    await op.post("/agents", name="claude", harness="command", command=["sh", "-ec", OBEY])
    queue = await op.start("Add a cart.", kind="pipeline", title=MARKER)
    await op.post(f"/queues/{queue}/messages", text=MARKER)
    case = await agora.round(queue, 1)
    await case.ask("build", "branch", prompt=script(BUILD))
    work = (await case.done("build")).work

    places = [home / "sandbox" / name for name in ("", "cache/1.git/HEAD", "cache/1.git/objects", "work", "scratch")]
    places += [home / f"sandbox/work/{queue}.build" / name for name in ("checkout/AGENTS.md", "home/note", "tmp/note")]
    search = script(SEARCH.format(places=" ".join(map(str, places)), door=world.wiring.options.door_port))

    # A reviewer sees the history and changes nothing. It then stays, with the marker in its command line.
    review = "git log -1 --format=%s; git rm -q cart.py; git commit -qm Gone; touch ~/here"
    wait = f"sh -c 'until [ -e ~/go ]; do sleep 0.05; done' {MARKER}"
    await case.ask("review", "copy", commit=work.commit, prompt=f"{review}; {wait}; {search}")
    reviewers = home / f"sandbox/work/{queue}.review/home"
    await eventually((reviewers / "here").exists)

    assert all(place.exists() for place in places)
    for key, own in (("audit", ""), ("cross-review", ".gitconfig")):
        await case.ask(key, "blind", workspace="audit", commit=work.commit, prompt=search)
        audit = await case.done(key)
        assert [line.strip() for line in audit.text.split("\n") if line.startswith("=")] == [
            "=files ./.gitattributes ./.gitmodules ./cart.py ./docs/AGENTS.md ./hidden.py ./lib/lib.py "
            "./logo.bin ./version",
            f"=home {own}".strip(),
            "=large a logo",
            "=history 0",
        ]
        assert "DOMO_TOKEN" not in audit.text
        assert MARKER not in str(await op.items(f"/runs/{audit.runs[0]}/transcript"))
        assert audit.tree_read == work.tree
        assert audit.withheld == [".claude/skills/x/SKILL.md", "AGENTS.md", "CLAUDE.md", "docs/rules.md"]
    assert not (home / f"sandbox/work/{queue}.audit/checkout").exists()

    (reviewers / "go").touch()
    review = await case.done("review")
    assert review.text.startswith(MARKER)
    assert (review.tree_read, (await op.queue(queue))["head"]) == (work.tree, work.commit)
    for sign in (f"AGENTS.md:{MARKER}", "./.env", "set-up", "=open door", "=open tool", "=open /proc/1/", "1.git/HEAD"):
        assert sign in review.text  # So the search works where nothing is hidden.
    await case.call(turns.CLOSE_CASE, outcome="rejected")
    await op.until(queue, outcome="rejected")
