"""What Prometheus is served, and what docs/metrics.md says of it."""

import re
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from domo_cli.stack.ports import free_port
from domo_contracts.calls import VAULT
from domo_runtime.monitoring import monitored
from domo_runtime.stateful import stateful
from tests.support.played_sandbox import sandbox, sandboxes  # noqa: F401
from tests.support.waiting import eventually

MANUAL = (Path(__file__).parents[2] / "docs/metrics.md").read_text()


class Scrape:
    def __init__(self, text):
        self.text = text
        self.families = [family for family in text_string_to_metric_families(text) if family.name.startswith("domo_")]

    def __call__(self, name, **labels):
        """The sum of the series with these labels, or None if there is none."""
        samples = [sample for family in self.families for sample in family.samples if sample.name == name]
        values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
        return sum(values) if values else None


@pytest.fixture
async def monitor():
    port = free_port()
    async with (
        monitored("127.0.0.1", port),
        httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        yield client


async def test_metrics_follow_the_work_and_an_outage_and_agree_with_the_manual(world, sandbox, monitor):  # noqa: F811
    async def scrape():
        return Scrape((await monitor.get("/metrics")).text)

    op, before = world.operator, await scrape()

    def rise(name, **labels):
        return (now(name, **labels) or 0) - (before(name, **labels) or 0)

    await world.add_project()
    await op.post("/agents", name="claude", harness="claude")
    await op.post("/agents", name="far", harness="remote")
    await op.post("/room/members/far/history")
    await op.propose("Wait to be accepted")
    await op.start("Run")
    await sandbox.turn()
    await op.post(f"/queues/{await op.start('Be paused')}/pause")
    for number in (901, 902):
        await op.refused("GET", f"/queues/{number}")
    for path in ("/metrics", "/healthz", "/made-up"):
        assert (await op.http.get(world.door_url + path)).is_client_error
    await op.http.request("MADEUP", world.door_url)

    async def caught_up():
        found = await scrape()
        return found("domo_consumer_lag_events") == found("domo_outbox_lag_events") == 0 and found

    now = await eventually(caught_up)
    assert [now("domo_queues", state=state) for state in ("proposed", "open", "paused", "closed")] == [1, 1, 1, 0]
    assert now("domo_runs", lane="external", state="running") == now("domo_sandbox_runs", sandbox="one") == 1
    assert now("domo_slots", lane="external") == (await op.get("/settings"))["external_slots"]
    assert now("domo_inbox_items") == now("domo_inbox_items", kind="proposal") == 1
    assert rise("domo_http_request_seconds_count", route="/api/v1/queues/{id}", status="404") == 2
    assert rise("domo_call_errors_total", service="engine", call="queues.get", code="not_found") == 2
    assert not re.search("made-?up|queues/90", now.text, re.IGNORECASE)
    assert (await monitor.get("/healthz")).text == "ok\n"

    # The vault commits three events that nothing relays.
    await world.sql(
        "WITH head AS (UPDATE vault.cursors SET seq = seq + 3 WHERE name = 'head' RETURNING seq) "
        "INSERT INTO vault.events SELECT seq - n, 'vault', 'x', now(), NULL, NULL, NULL, '{}' "
        "FROM head, generate_series(0, 2) n"
    )
    now = await scrape()
    assert now("domo_outbox_lag_events", service="vault") == now("domo_consumer_lag_events", source="vault") == 3

    await world.stop("vault")
    await world.restart("engine")

    async def shows_the_outage():
        nonlocal now
        now = await scrape()
        return rise("domo_loop_failures_total", loop="engine consumer of vault", cause="unavailable")

    await eventually(shows_the_outage)
    assert rise("domo_calls_unanswered_total", service="engine", owner="vault")
    assert now("domo_consumer_lag_events", source="vault") is None

    served = {
        family.name + "_total" * (family.type == "counter"): (family.type, family.samples[0].labels.keys() - {"le"})
        for family in now.families
    }
    rows = re.findall(r"^\| `(domo_\w+)` \| (\w+) \| (.*?) \|", MANUAL, re.MULTILINE)
    assert served == {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}
    assert set(re.findall(r"\bdomo_[a-z_]+", MANUAL)) == served.keys()


async def test_healthz_names_a_database_that_is_away(wiring, shared_postgres, monitor):
    database = wiring.admin_url.rpartition("/")[2]
    async with stateful(VAULT, wiring.vault()) as parts:
        await parts.serve(None)
        shared_postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        shared_postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database}'")

        async def health(status):
            reply = await monitor.get("/healthz")
            return reply.status_code == status and reply.text

        assert "The database does not answer" in await eventually(lambda: health(503))
        assert Scrape((await monitor.get("/metrics")).text)("domo_outbox_lag_events") is None
        shared_postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
        await eventually(lambda: health(200))


@pytest.mark.slow
async def test_a_worker_reaches_no_metrics_even_if_its_role_lists_their_ports(world):
    op, port, listed = world.operator, free_port(2), free_port()
    world.wiring = replace(world.wiring, options=replace(world.wiring.options, metrics_port=port))
    script = (
        f"for port in {listed} {port} {port + 1}; do (: < /dev/tcp/127.0.0.1/$port) && echo reached $port; done; true"
    )
    await world.add_project()
    await op.post("/agents", name="curious", harness="command", command=["bash", "-c", script])
    await op.put("/roles/worker-external", ports=[listed, port, port + 1])
    async with monitored("127.0.0.1", listed), monitored("127.0.0.1", port):
        await world.start("sandbox")
        await op.until(queue := await op.start("Look around"), state="closed")
        assert "process_cpu_seconds" in (await op.http.get(f"http://127.0.0.1:{port + 1}/metrics")).text
    said = "".join(entry["text"] for entry in await op.transcript(queue))
    assert re.findall(r"reached (\d+)", said) == [str(listed)]
