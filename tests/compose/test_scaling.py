"""More than one of each, and more than one machine."""

import httpx
import pytest

from domo_cli.stack.ports import free_port
from tests.compose.machines import Machine, bridge_address, docker
from tests.compose.work import Shop, enforces_hosts
from tests.support.operator import PASSPHRASE
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.xdist_group("shared_server")]

LOCAL = ("local", "local-2")


@pytest.fixture(scope="module")
def doubled(shared_server):
    """Settings for two of everything that may run twice, open to other machines and unlocked from a file."""
    passphrase = shared_server.folder / "passphrase"
    passphrase.write_text(PASSPHRASE)
    passphrase.chmod(0o644)
    here, door_port = bridge_address(), free_port(2)
    return {
        **dict.fromkeys(("gateways", "doors", "engines", "sandboxes"), 2),
        "url": shared_server.url,
        "port": f"{shared_server.port}-{shared_server.port + 1}",
        "door_host": here,
        "door_url": f"http://{here}:{door_port}",
        "door_port": f"{door_port}-{door_port + 1}",
        "nats_host": here,
        "nats_public_name": here,
        "nats_port": free_port(),
        "passphrase_file": passphrase,
    }


async def newcomer(operator):
    return next((each["name"] for each in await operator.items("/sandboxes") if each["name"] not in LOCAL), None)


@pytest.mark.exhaustive
async def test_a_sandbox_on_another_machine_joins_with_one_command_and_can_be_drained(
    server, doubled, source, tmp_path
):
    await server.configure(**doubled)
    op, shop = server.operator, await Shop(server, "far").open()
    far = Machine(tmp_path, source, "compose.sandbox.yaml")
    invitation = server.make("invite")
    try:
        far.make("join", typed=invitation)
        name = await eventually(lambda: newcomer(op))
        assert far.inside("sandbox", "cat", "/run/secrets/domo_nats_url").startswith("tls://")
        assert await enforces_hosts(op) == {**dict.fromkeys(LOCAL, True), name: False}
        for local in LOCAL:
            await op.post(f"/sandboxes/{local}/drain")
        queue = await shop.start("far")
        assert await shop.waiting(queue) == name
        await shop.release("far")
        await shop.landed_once(queue)

        await op.post(f"/sandboxes/{name}/drain")
        await op.post("/sandboxes/local/resume")
        queue = await shop.start("near")
        assert await shop.waiting(queue) == "local"
        await shop.release("near")
        await shop.landed_once(queue)
        await op.post("/sandboxes/local-2/resume")
    finally:
        far.compose.stop()
    await op.delete(f"/sandboxes/{name}")


async def test_queues_spread_over_two_sandboxes_and_one_that_is_removed_leaves_its_queue_to_the_other(server, doubled):
    await server.configure(**doubled)
    assert [len(server.containers(name)) for name in ("gateway", "door", "engine", "sandbox")] == [2, 2, 2, 2]
    async with httpx.AsyncClient(headers=server.operator.http.headers, trust_env=False) as client:
        for port in (server.port, server.port + 1):
            assert (await client.get(f"http://127.0.0.1:{port}/api/v1/vault")).json()["state"] == "unlocked"

    shop, places = await Shop(server, "spread").open(), {}
    for letter in "ab":
        queue = await shop.start(f"{letter}1", f"{letter}2")
        places[await shop.waiting(queue)] = letter, queue
    assert set(places) == {"local", "local-2"}
    for letter, queue in places.values():
        await shop.release(f"{letter}1")
        await shop.waiting(queue, step=1)

    _, orphan = places["local-2"]
    (holder,) = [
        container["Id"]
        for container in server.containers("sandbox")
        if "local-2.slot" in docker("exec", container["Id"], "sh", "-c", "ls -l /proc/[0-9]*/fd/9 || true")
    ]
    docker("rm", "--force", holder, server.containers("engine")[0]["Id"])
    server.inside("sandbox", "rm", "-rf", "/var/lib/domo/sandboxes/local-2")
    server.settings = None  # The next test must bring the stack up again.
    await server.operator.delete("/sandboxes/local-2")
    for name in ("a2", "b2"):
        await shop.release(name)
    for _, queue in places.values():
        await shop.landed_once(queue)
    assert sorted(shop.added()) == ["a1", "a2", "b1", "b2"]
    steps = [run for run in await server.operator.items("/runs", queue=orphan) if run["kind"] == "step"]
    assert {run["sandbox"] for run in steps} == {"local", "local-2"}
