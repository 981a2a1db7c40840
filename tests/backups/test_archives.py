"""An archive of a real database and real folders: what it keeps, and what backup and restore refuse."""

import asyncio
import errno
import io
import json
import os
import stat
import zipfile
from contextlib import suppress
from dataclasses import asdict

import psycopg
import pytest

from domo_cli.backups import archive, frames, restoring, trees
from domo_cli.backups.backing_up import back_up
from domo_cli.backups.contents import CONTENTS
from domo_cli.backups.sites import in_volumes
from domo_cli.failure import Failure
from domo_runtime.lifecycle import CannotStart
from domo_sandbox.workspaces import folders
from domo_vault.keys import Recipe, derive
from tests.backups.volumes import USER, Volumes
from tests.support.operator import PASSPHRASE
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.world import TRUSTED


@pytest.fixture
def empty_database(shared_postgres):
    shared_postgres.execute("CREATE DATABASE restored TEMPLATE template")
    yield shared_postgres.url("restored")
    shared_postgres.execute("DROP DATABASE restored WITH (FORCE)")


@pytest.fixture
def site_of(monkeypatch):
    def read(volumes):
        for name, value in volumes.env.items():
            monkeypatch.setenv(name, value)
        return in_volumes()

    return read


def everything_in(url):
    with psycopg.connect(url) as admin:
        ours = "schemaname IN ('engine', 'train', 'agora', 'hub', 'vault')"
        tables = admin.execute(f"SELECT schemaname || '.' || tablename FROM pg_tables WHERE {ours}").fetchall()
        return {
            **{name: sorted(admin.execute(f"SELECT t::text FROM {name} t")) for (name,) in tables},
            "sequences": sorted(admin.execute("SELECT sequencename, last_value FROM pg_sequences"), key=str),
            "rules": sorted(admin.execute("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint")),
        }


def restore(file, site, passphrase=PASSPHRASE):
    with archive.reading(file) as reader:
        reader.unlock(passphrase)
        restoring.restore(reader, restoring.checked_contents(reader), site)


def repacked(file, **changes):
    """A copy in which those parts have gone through those functions."""
    copy = file.with_name("repacked")
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name.removesuffix(".json"), bytes)(old.read(name)))
    return copy


def forged(file, part, change):
    """A copy that is sealed properly, as someone who has read the database could make it."""
    copy = file.with_name("forged")
    with archive.reading(file) as reader:
        reader.unlock(PASSPHRASE)
        lock = reader.manifest.lock
        key = asyncio.run(derive(PASSPHRASE, Recipe(**lock.model_dump()))).for_backups.public_key().public_bytes_raw()
        with archive.writing(copy, lock.model_copy(update={"backup_key": key})) as writer:
            for name in reader.manifest.sha256:
                with reader.open(name) as source:
                    writer.add(name, [change(source.read()) if name == part else source.read()])
    return copy


def disk_is_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
async def used(world, sandbox, tmp_path, site_of):  # noqa: F811
    """Volumes with work in them, whose services have stopped."""
    op = world.operator
    await world.add_project()
    await op.put("/secrets/key", value="a-secret-value")
    await op.post("/agents", name="claude", harness="claude")
    queue = await op.start("Tabs\tand\nlines, a \\. and 🎩", "More", cap=1)
    await (await sandbox.turn()).deliver(files={"a.txt": "A"})
    await op.until(queue, reason="step_cap")

    volumes = Volumes(tmp_path / "old", world.wiring, world.wiring.admin_url)
    with pytest.raises(Failure, match="is connected to the database"):
        await asyncio.to_thread(back_up, site_of(volumes), tmp_path / "too-early")
    for name in reversed(TRUSTED):
        await world.stop(name)
    volumes.train.rmdir()
    (world.wiring.home.path / "train").rename(volumes.train)
    for name in ("local", "local-2"):
        for path in ("work/1/home/session", "work/1/home/.codex/auth.json", "work/1/set-up", "scratch/1/left"):
            (volumes.sandboxes / name / path).parent.mkdir(parents=True, exist_ok=True)
            (volumes.sandboxes / name / path).write_text("KEY=a-secret-value")
    (info := volumes.sandboxes / "local/aside/1-0/checkout/.git/modules/lib/objects/info").mkdir(parents=True)
    (info / "alternates").write_text(f"{volumes.sandboxes}/local/cache/1.git/objects")
    return volumes


@pytest.mark.slow
def test_a_backup_comes_back_whole_and_nothing_else_gets_in(used, empty_database, site_of, tmp_path, monkeypatch):
    shelf, old = tmp_path / "shelf", site_of(used)
    shelf.mkdir()
    file = shelf / "monday"
    with folders.occupied(used.sandboxes / "local-2"), pytest.raises(Failure, match="sandbox 'local-2' is running"):
        back_up(old, file)
    with pytest.raises(Failure, match="part of its own backup"):
        back_up(old, used.train / "monday")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_is_full)
        with pytest.raises(OSError, match="No space"):
            back_up(old, file)
    assert not list(shelf.iterdir())

    back_up(old, file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with pytest.raises(Failure, match=r"There is data in the database and in .*train"):
        restore(file, old)

    new = Volumes(tmp_path / "new", used.wiring, empty_database)
    site, untouched = site_of(new), (everything_in(empty_database), sorted(new.train.parent.rglob("*")))

    def refused(candidate, told, passphrase=PASSPHRASE):
        with pytest.raises((Failure, CannotStart, OSError), match=told):
            restore(candidate, site, passphrase)
        assert (everything_in(empty_database), sorted(new.train.parent.rglob("*"))) == untouched
        assert new.host_key.read_text() == "the key of new"

    def manifest_with(**fields):
        return repacked(file, manifest=lambda text: json.dumps(json.loads(text) | fields))

    refused(file, "does not open this backup", passphrase="another passphrase")
    for length in (0, 100, file.stat().st_size // 2, file.stat().st_size - 1):
        (shelf / "cut").write_bytes(file.read_bytes()[:length])
        refused(shelf / "cut", "is not a whole backup")
    refused(repacked(file, train=lambda data: data[::-1]), "the checksum of train is wrong")
    refused(manifest_with(format=2, lock="of a new kind"), "has format 2")
    refused(manifest_with(lock={"salt": "00" * 16, "passes": 3, "memory_kib": 2**31, "lanes": 4}), "not valid")
    refused(forged(file, CONTENTS, lambda text: text.replace(b'"local-2":', b'"../out":')), "not valid")
    refused(forged(file, CONTENTS, lambda text: text.replace(b'"vault":"0', b'"vault":"9')), "backup is newer")
    refused(forged(file, "sandboxes/local-2", lambda data: data.replace(b"work", b"../w")), "may not be named")
    refused(forged(file, "database/engine/projects", lambda _: b""), "engine's rows do not fit")
    with monkeypatch.context() as patch:
        patch.setattr(trees, "_write", disk_is_full)
        refused(file, "No space")

    restore(file, site)
    assert everything_in(empty_database) == everything_in(used.wiring.admin_url)
    assert new.host_key.read_text() == "the key of old"
    assert b"".join(trees.packed(new.train / "1.git", bool)) == b"".join(trees.packed(used.train / "1.git", bool))
    (alternates,) = new.sandboxes.rglob("alternates")
    assert alternates.read_text() == f"{new.sandboxes}/local/cache/1.git/objects"
    for name in ("local", "local-2"):
        top = new.sandboxes / name
        assert [str(path.relative_to(top)) for path in top.glob("[!a]*/**/*") if path.is_file()] == [
            "work/1/home/session"
        ]
        assert {(path.stat().st_uid, path.stat().st_gid) for path in (top, *top.rglob("*"))} == {USER}


def test_a_part_that_is_altered_reordered_or_cut_does_not_open():
    key, data = os.urandom(32), os.urandom(2**21 + 1)
    first, second, third, end = frames.sealed([data[:5], data[5:]], key)
    assert frames.opened(io.BytesIO(first + second + third + end), key).read() == data
    for wrong in ([second, first, third, end], [first, second, end], [first, second, third], [first[:-1], b"?", end]):
        with pytest.raises(frames.Damaged):
            frames.opened(io.BytesIO(b"".join(wrong)), key).read()


def test_no_damage_to_any_byte_gives_a_traceback_or_other_data(tmp_path):
    recipe = Recipe(passes=1, memory_kib=1024, lanes=1)
    key = asyncio.run(derive(PASSPHRASE, recipe)).for_backups.public_key().public_bytes_raw()
    with archive.writing(file := tmp_path / "small", archive.Lock(**asdict(recipe), backup_key=key)) as writer:
        writer.add("part", [b"data"])
    whole, opened = file.read_bytes(), 0
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with suppress(Failure), archive.reading(file) as reader:
            reader.unlock(PASSPHRASE)
            with reader.open("part") as part:
                assert part.read() == b"data"
            opened += 1
    assert 0 < opened < len(whole) / 4  # A zip file has dates and the like, which nothing reads.
