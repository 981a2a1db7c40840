"""Folders to a stream and back, with the worst that a worker can leave."""

import io
import os
import socket
import stat
import struct
import subprocess
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from domo_cli.backups import trees
from domo_cli.backups.frames import Damaged
from domo_cli.backups.trees import Entry, Kind

NOBODY = 65534
END = Entry(Kind.END_OF_FOLDER).encoded()
NO_MORE_PIECES = bytes(12)


@contextmanager
def unprivileged():
    """A folder of a user who is bound by modes, as `domo up` without root is."""
    folder, ids = Path(tempfile.mkdtemp()), (os.geteuid(), os.getegid())
    try:
        if ids[0] == 0:
            os.chown(folder, NOBODY, NOBODY)
            os.setegid(NOBODY)
            os.seteuid(NOBODY)
        yield folder
    finally:
        os.seteuid(ids[0])
        os.setegid(ids[1])
        subprocess.run(["sh", "-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', folder], check=True)


def folders(parent, *names):
    for name in names:
        (parent / name).mkdir()
    return [parent / name for name in names]


def stream_of(top):
    return b"".join(trees.packed(top, lambda place: place != [b"unwanted"]))


def test_what_a_worker_leaves_comes_back_as_it_was():
    with unprivileged() as folder:
        old, new, scratch, outside = folders(folder, "old", "new", "scratch", "outside")
        (outside / "secret").write_text("not to be followed")
        odd = ["new\nline", "-rf", "é" * 127, os.fsdecode(b"\xff\xfe"), "back\\slash"]
        with chdir(old), socket.socket(socket.AF_UNIX) as listener:
            for name in (*odd, "unwanted", "tool"):
                Path(name).write_bytes(os.fsencode(name))
            Path("tool").chmod(0o4751)
            os.utime("tool", ns=(0, -1_234_567_891))
            Path("large").write_bytes(large := os.urandom(2**21 + 5))
            Path("closed").mkdir()
            Path("closed/unreadable").write_text("hidden")
            Path("twin").hardlink_to("closed/unreadable")
            Path("closed/unreadable").chmod(0)
            Path("closed").chmod(0)
            Path("out").symlink_to(outside)
            Path("dangling").symlink_to("../nowhere")
            os.mkfifo("pipe")
            listener.bind("socket")
            with Path("sparse").open("wb") as sparse:
                sparse.seek(2**36)
                sparse.write(b"middle")
                sparse.truncate(2**37)
            for _ in range(1500):
                Path("deep").mkdir()
                os.chdir("deep")
            Path("bottom").write_text("reached")

        stream = stream_of(old)
        assert len(stream) < 3 * 2**20
        assert b"not to be followed" not in stream
        trees.check(io.BytesIO(stream))
        trees.unpack(io.BytesIO(stream), new, scratch, lambda _: (os.geteuid(), os.getegid()))

        assert stream_of(new) == stream
        assert {path.name for path in old.iterdir()} - {path.name for path in new.iterdir()} == {"unwanted", "socket"}
        for top in (old, new):
            modes = [stat.filemode((top / name).lstat().st_mode) for name in ("closed", "twin", "tool")]
            assert modes == ["d---------", "----------", "-rwsr-x--x"]
        assert [(new / name).read_bytes() for name in odd] == list(map(os.fsencode, odd))
        assert (new / "large").read_bytes() == large
        assert (new / "tool").stat().st_mtime_ns == -1_234_567_891
        assert ((new / "out").readlink(), (new / "pipe").is_fifo()) == (outside, True)
        (new / "closed").chmod(0o700)
        assert (new / "twin").samefile(new / "closed/unreadable")
        with (new / "sparse").open("rb") as sparse:
            sparse.seek(2**36)
            assert (sparse.read(7), sparse.seek(0, os.SEEK_END)) == (b"middle\0", 2**37)
        with chdir(new):
            for _ in range(1500):
                os.chdir("deep")
            assert Path("bottom").read_text() == "reached"


def file(name, **fields):
    return Entry(Kind.FILE, name=name, **{"mode": 0o644, **fields}).encoded() + NO_MORE_PIECES


@pytest.mark.parametrize(
    "stream",
    [
        pytest.param(file(b"../escaped") + END, id="a path"),
        pytest.param(file(b"") + END, id="no name"),
        pytest.param(Entry(Kind.FOLDER, name=b"..").encoded() + file(b"escaped") + END + END, id="the parent"),
        pytest.param(END + file(b"escaped") + END, id="above the top"),
        pytest.param(Entry(Kind.SYMLINK, name=b"a", target=b"../escaped").encoded() + file(b"a") + END, id="a link"),
        pytest.param(Entry(Kind.SAME_FILE, name=b"a", link=1).encoded() + END, id="a hard link to nothing"),
        pytest.param(Entry(9, name=b"device").encoded() + END, id="an unknown kind"),
        pytest.param(file(b"a")[:-12] + struct.pack(">QI", 0, 1) + b"x" + NO_MORE_PIECES + END, id="too much data"),
        pytest.param(file(b"a"), id="no end"),
    ],
)
def test_a_hostile_stream_is_refused_and_reaches_nothing_outside(stream, tmp_path):
    with pytest.raises(Damaged):
        trees.check(io.BytesIO(stream))
    top, scratch = folders(tmp_path, "top", "scratch")
    with pytest.raises(Damaged):
        trees.unpack(io.BytesIO(stream), top, scratch, lambda _: (os.geteuid(), os.getegid()))
    assert sorted(tmp_path.iterdir()) == [scratch, top]


def test_no_program_comes_back_that_would_run_as_root(tmp_path):
    top, scratch = folders(tmp_path, "top", "scratch")
    trees.unpack(io.BytesIO(file(b"a", mode=0o4755) + END), top, scratch, lambda _: (os.geteuid(), os.getegid()))
    facts = (top / "a").stat()
    assert stat.S_IMODE(facts.st_mode) == (0o755 if 0 in (facts.st_uid, facts.st_gid) else 0o4755)
