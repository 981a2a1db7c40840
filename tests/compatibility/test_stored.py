"""What was stored with a release opens whole."""

import asyncio
import re
import subprocess

import pytest

from domo_cli.stack import binaries
from domo_contracts.catalog import STATEFUL
from tests.backups.volumes import domo
from tests.compatibility.releases import each_release, losses, read
from tests.e2e.conftest import stack  # noqa: F401
from tests.support.operator import PASSPHRASE, Operator
from tests.support.world import TRUSTED, World

_SHAPE = """
    SELECT format('%I.%I.%I %s %s %s %s', table_schema, table_name, column_name, udt_name, is_nullable, column_default,
        generation_expression)
    FROM information_schema.columns WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname <> 'pg_catalog'
    UNION SELECT format('%s %s', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint
"""


async def shape(world):
    """Without casts and brackets, which a dump moves about."""
    return {re.sub(r"::[a-z ]+(\[\])?|[() ]", "", line) for (line,) in await world.sql(_SHAPE)}


async def lost_replies(operator, release):
    recorded = read(release / "stored.json")["replies"]
    replies = {path: (await operator.http.get(path)).json() for path in recorded}
    return list(losses(recorded, replies, free={"repo"}))  # A restore moves the sample's repository with the home.


@each_release
async def test_a_database_is_migrated_to_the_shape_of_a_new_one_and_says_what_it_said(release, wiring, tmp_path):
    world = World(wiring, tmp_path)
    new_shape = await shape(world)
    await world.sql(f"DROP SCHEMA {', '.join(STATEFUL)} CASCADE")
    psql = (binaries.postgres_folder() / "psql", "--set=ON_ERROR_STOP=1", "--no-psqlrc", "--quiet", wiring.admin_url)
    await asyncio.to_thread(subprocess.check_output, (*psql, f"--file={release / 'database.sql'}"))

    await asyncio.to_thread(wiring.provision)

    assert await shape(world) == new_shape
    try:
        for name in TRUSTED:
            await world.start(name)
        await world.operator.log_in()
        assert await lost_replies(world.operator, release) == []
    finally:
        await world.close()


@pytest.mark.slow
@each_release
async def test_a_backup_is_restored_and_its_paused_queue_goes_on_to_land(release, stack):  # noqa: F811
    stored, op = read(release / "stored.json"), stack.operator
    await asyncio.to_thread(domo, "restore", release / "backup.domo", "--home", stack.home, stdin=PASSPHRASE)
    await stack.up()
    assert await lost_replies(op, release) == []

    agent = Operator(f"http://127.0.0.1:{stack.door_port}")
    async with agent.http:
        agent.http.headers["Authorization"] = f"Bearer {stored['remote_token']}"
        assert await agent.items("/free") == []

    await op.post(f"/queues/{stored['paused']}/accept", steps_cap=2)
    assert (await op.until(stored["paused"], outcome="landed"))["steps_used"] == 2


@each_release
def test_a_report_verifies(release):
    assert "approved" in domo("agora", "verify", release / "report.json")
