"""What counts towards a run's memory and disk, and what does not."""

import asyncio
import textwrap
from contextlib import asynccontextmanager

import pytest

from domo_contracts.orders import Terms
from domo_contracts.resources import MEGABYTE
from domo_contracts.runs import EndCause
from domo_sandbox.cage.cages import Job
from domo_sandbox.resources import disk, processes
from domo_sandbox.resources.excess import Excess
from domo_sandbox.resources.watch import Instruments, Watch

PYTHON_MB = 12
"""The most that a few interpreters hold by themselves."""


@asynccontextmanager
async def holding(yard, code):
    """Yields the supervisor once the code has run, while its processes live on."""
    script = (
        f"import mmap, os, signal, tempfile\nMB = 2**20\n{textwrap.dedent(code)}\nprint(flush=True)\nsignal.pause()"
    )
    job, said, ready = Job((yard.python, "-IS", "-c", script), yard.policy()), bytearray(), asyncio.Event()
    async with yard.cages.started(job, lambda _: ready.set(), said.extend) as caged:
        await asyncio.wait(
            [asyncio.create_task(event.wait()) for event in (ready, caged.exited)], return_when=asyncio.FIRST_COMPLETED
        )
        assert not caged.exited.is_set(), said.decode()
        yield caged.supervisor


FORKS = "\nfor _ in range(3): os.fork() or signal.pause()"
MAPS = "shared = mmap.mmap(fd, 30 * MB); shared.write(b'x' * 30 * MB)"


@pytest.mark.parametrize(
    ("code", "megabytes"),
    [
        pytest.param("held = b'x' * 30 * MB" + FORKS, 30, id="pages that forks share"),
        pytest.param(f"fd = -1; {MAPS}", 30, id="a shared mapping"),
        pytest.param("open('/dev/shm/big', 'wb').write(bytes(30 * MB))", 30, id="/dev/shm"),
        pytest.param(f"fd = os.open('/dev/shm/big', 66); os.truncate(fd, 30 * MB); {MAPS}", 30, id="/dev/shm, mapped"),
        pytest.param("os.write(os.memfd_create('big'), bytes(30 * MB))" + FORKS, 30, id="a file in memory"),
        pytest.param(f"fd = os.memfd_create('big'); os.truncate(fd, 30 * MB); {MAPS}", 30, id="the same, mapped"),
        pytest.param("reserved = mmap.mmap(-1, 900 * MB, mmap.MAP_PRIVATE)", 0, id="addresses that are never used"),
    ],
)
async def test_memory_is_counted_once(yard, code, megabytes):
    async with holding(yard, code) as supervisor:
        footprint = processes.footprint(processes.Census().below(supervisor), most_memory=0)

    assert megabytes < sum(footprint.memory.values()) / MEGABYTE < megabytes + PYTHON_MB
    assert footprint.unlinked == 0


async def test_a_file_that_is_deleted_but_open_counts_towards_the_disk(yard):
    watch = Watch(Terms(disk_mb=8), yard.work, Instruments())
    code = "file = tempfile.TemporaryFile(); file.write(bytes(10 * MB))" + FORKS
    async with holding(yard, code) as supervisor, watch.over(supervisor), asyncio.timeout(60):
        excess = await watch.passed

    assert "its workspace took 10 MB" in excess.told("It", "shop")
    assert "`deleted, but open` (10 MB)" in excess.told("It", "shop")


async def test_a_walk_follows_no_link_and_counts_only_what_is_on_the_disk(yard):
    yard.file("outside/big", "x" * 4 * MEGABYTE)
    await yard.run(
        f"""mkdir -p checkout/build; cd checkout; ln -s {yard.root}/outside link; ln -s . loop; truncate -s 1G hollow
        head -c 2M /dev/zero > build/$(printf 'a\\n\\377'); ln build/a* build/again"""
    )

    size = await disk.measure(yard.work)

    assert 2 <= size.total / MEGABYTE < 2.1
    assert max(size.parts, key=size.parts.get) == "checkout/build"


async def test_a_workspace_that_was_stopped_for_its_size_has_leeway_until_it_is_cleaned(yard):
    async def run_after(script):
        await yard.run(script)
        return await Watch(Terms(disk_mb=2), yard.work, Instruments()).excess(failed=True)

    assert (await run_after("head -c 3M /dev/zero > a")).cause == EndCause.DISK_LIMIT
    assert await run_after("head -c 5M /dev/zero > b") is None
    assert (await run_after("head -c 5M /dev/zero > c")).limit == 2 * MEGABYTE
    assert await run_after("rm a b c") is None
    assert (await run_after("head -c 3M /dev/zero > a")).cause == EndCause.DISK_LIMIT


def test_the_operator_is_told_what_was_used_and_how_to_allow_it():
    parts = {"rustc": 7000 * MEGABYTE, "`\x1b[2J\nld": 2000 * MEGABYTE, "sh": MEGABYTE}

    assert Excess(EndCause.MEMORY_LIMIT, 9001 * MEGABYTE, 8192 * MEGABYTE, parts).told("Agent ada", "shop") == (
        "Agent ada was stopped at the memory limit: it used 9,001 MB, and project shop allows 8,192 MB. "
        "Most of that was `rustc` (7,000 MB), `' [2J ld` (2,000 MB). If the work needs that much, raise the limit "
        "in the project's settings, or with `domo projects set shop --memory-mb 18002`."
    )
