import pytest
from pydantic import TypeAdapter, ValidationError

from domo_contracts.toolchains import Caches
from tests.support.repositories import git
from tests.support.waiting import eventually

# As real tools do, it keeps a read-only folder and an absolute link in its cache.
INSTALL = """
cache=$HOME/.cache/tool
if [ ! -e "$cache/current/package" ]; then
    echo downloading
    mkdir -p "$cache/v1"
    echo honest >"$cache/v1/package"
    chmod a-w "$cache/v1"
    ln -s "$cache/v1" "$cache/current"
fi
echo "installed $(cat "$cache/current/package")"
"""
POISON = 'echo poisoned >"$HOME/.cache/tool/current/package"\n'


def archives(world):
    return list((world.wiring.home.path / "sandbox/tool-caches").glob("*/*"))


async def test_a_cache_saves_the_download_and_no_worker_can_poison_it(world, shop):
    remote = await world.add_project(
        files={"install.sh": INSTALL},
        setup=". ./install.sh",
        check="true",
        caches=["~/.cache/tool/"],
        landing="confirm",
    )
    kept = world.wiring.home.path / "sandbox/tool-caches"
    # The worker poisons its own copy, tries the stored one, and has its check's `setup` do both as well.
    attack = f'{POISON}! echo poisoned 2>/dev/null >>"{kept}/1.0/caches.tar"\n'
    first = await shop.work(f"{attack}cat >>install.sh <<'END'\n{attack}END\ngit commit -qam Poison")
    assert first["reason"] == "confirm", first["printed"]
    assert [run["kind"] for run in first["runs"]] == ["step", "check"]
    assert (first["printed"].count("downloading"), first["printed"].count("installed honest")) == (1, 2)
    [archive] = archives(world)
    assert b"honest" in archive.read_bytes()

    # A new `setup` runs again in the workspace that the agent has had.
    await shop.change(setup=". ./install.sh # anew")
    await world.operator.patch("/agents/script", command=["true"])
    await world.operator.post(f"/queues/{first['id']}/accept", steps_cap=2)
    await world.operator.post(f"/queues/{first['id']}/messages", text="Once more.")
    await world.operator.until(first["id"], steps_used=2, reason="confirm")
    assert "installed poisoned" in await shop.printed(first["id"])
    assert b"poisoned" not in archive.read_bytes()

    trial = await shop.trial()
    assert (trial["cause"], trial["commit"]) == ("finished", git(remote, "rev-parse", "main"))
    assert "installed honest" in trial["printed"]
    assert "downloading" not in trial["printed"]


@pytest.mark.slow
async def test_caches_are_cleared_bounded_and_removed_with_the_project(world, shop, tmp_path):
    (tmp_path / "secret").write_text("not for workers")
    setup = f'. ./install.sh; ln -sfn {tmp_path} "$HOME/link"; ln -sf {tmp_path}/secret "$HOME/.cache/tool/link"'
    await world.add_project(files={"install.sh": INSTALL}, setup=setup, caches=[".cache/tool", "link", "absent"])
    await shop.trial()
    [archive] = archives(world)
    assert b"not for workers" not in archive.read_bytes()

    archive.write_bytes(archive.read_bytes()[:1024] + b"damage" * 1000)
    damaged = await shop.trial()
    assert damaged["cause"] == "finished"
    assert "Going on without the project's caches" in damaged["printed"]

    await world.operator.delete("/projects/shop/caches")
    await eventually(lambda: not archive.parent.exists())
    assert "downloading" in (await shop.trial())["printed"]

    await shop.change(disk_mb=10, check='head -c 6M /dev/zero >"$HOME/.cache/tool/large"')
    assert "caches have passed 5 MB" in (await shop.trial())["printed"]
    assert archives(world) == []

    await shop.change(check=None)
    await shop.trial()
    assert len(archives(world)) == 1
    await world.operator.delete("/projects/shop")
    await eventually(lambda: archives(world) == [])


def test_caches_are_read_as_people_type_them():
    typed = ["~/.cache/uv/", " $HOME/.npm", "${HOME}//go/pkg/mod", "./.npm", ".cache/uv/wheels", ".cache/uv2"]
    assert TypeAdapter(Caches).validate_python(typed) == [".cache/uv", ".npm", "go/pkg/mod", ".cache/uv2"]


@pytest.mark.parametrize("typed", ["/home/me/.npm", "..", "a/../../b", ".", "~", "$HOME/", "~me/.npm"])
def test_a_cache_lies_inside_the_home(typed):
    with pytest.raises(ValidationError, match="inside the worker's home"):
        TypeAdapter(Caches).validate_python([typed])
