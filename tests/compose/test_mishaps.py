"""Containers that die, volumes that are lost, and code that changes."""

import subprocess

import pytest

from tests.compose.machines import SERVICES, docker, service_of
from tests.compose.work import Shop, add_cli, committing
from tests.doubles.model_server import Run, Say
from tests.support.operator import PASSPHRASE
from tests.support.repositories import bare_remote, git
from tests.support.waiting import eventually
from tests.support.world import TRUSTED

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.xdist_group("shared_server")]


async def crash(server, services):
    """From within, since after `docker kill` Docker does not apply the restart policy."""

    def restarts():
        return {each["Id"]: each["RestartCount"] for each in server.containers() if service_of(each) in services}

    before = restarts()
    assert len(before) == len(services)
    for victim in before:
        kill = ["docker", "exec", victim, "sh", "-c", "read program _ < /proc/1/task/1/children; kill -KILL $program"]
        subprocess.run(kill, check=False)  # noqa: ASYNC221  It dies with the container.
    await eventually(lambda: all(count > before[victim] for victim, count in restarts().items()))


async def lose_the_nats_volume(server):
    docker("rm", "--force", server.containers("nats")[0]["Id"])
    docker("volume", "rm", f"{server.project}_nats")
    server.run("docker", "compose", "up", "--detach", "--no-deps", "nats")


@pytest.mark.parametrize(
    ("project", "blows"),
    [
        ("crashes", [["postgres"], ["nats"], TRUSTED, ["sandbox"], ["volume"]]),
        pytest.param("lone-crashes", [[service] for service in TRUSTED], marks=pytest.mark.exhaustive),
    ],
    ids=["services together", "services alone"],
)
async def test_killing_each_container_and_deleting_the_nats_volume_loses_nothing_and_lands_nothing_twice(
    server, project, blows
):
    """At each blow, one queue is in mid-step, another is on its way to landing, and a third has just been let go."""
    await server.configure()
    shop = await Shop(server, project).open()
    await server.operator.patch("/settings", external_slots=4)
    long = await shop.start("long")
    await shop.waiting(long)
    queues = {}
    for victims in blows:
        name = victims[0]
        queues[name] = await shop.start(name)
        await shop.waiting(queues[name])
        await shop.release(name)
        await (lose_the_nats_volume(server) if name == "volume" else crash(server, victims))
        await server.ready()
    await shop.release("long")
    for queue in (*queues.values(), long):
        await shop.landed_once(queue)
    assert sorted(shop.added()) == sorted((*queues, "long"))


async def test_after_a_backup_the_loss_of_every_volume_and_a_restore_a_paused_queue_resumes_its_session(server, model):
    await server.configure()
    op, remote = server.operator, bare_remote(server.repositories / "restored.git")
    deliver = Run("domo-door deliver --brief Done.")
    model.when("Make one", Run(committing("one") + " && echo kept > untracked"), deliver, Say("It is swordfish."))
    model.when("Make two", Run("cat untracked && " + committing("two")), deliver)
    await add_cli(op, "restored", "claude", model)
    await op.post("/projects", name="restored", repo=str(remote), check="cat one two", landing="auto", min_docs=[])
    queue = await op.start("Make one.", "Make two.", project="restored", agent="restored", cap=1)
    paused = await op.until(queue, reason="step_cap", within=180)

    archive = server.folder / "my backups/last night"
    archive.parent.mkdir()
    server.make("backup", f"FILE={archive}")
    assert len(server.compose.get_containers()) == len(SERVICES) + 2
    assert "never overwrites" in server.make("restore", f"FILE={archive}", fails=True)
    server.make("down")
    assert "overwrites nothing" in server.make("restore", f"FILE={archive}", typed=PASSPHRASE, fails=True)
    server.make("down")
    archive.unlink()
    server.make("backup", f"FILE={archive}")  # Of a stack that is down, and that the refused restore left whole.

    server.compose.stop()
    assert docker("volume", "ls", "--quiet", "--filter", f"name={server.project}_") == ""
    assert "setup#" not in server.make("restore", f"FILE={archive}", typed=PASSPHRASE)
    assert (await op.get("/vault"))["state"] == "locked"
    await server.ready()

    await op.post(f"/queues/{queue}/accept", steps_cap=2)
    landed = await op.until(queue, outcome="landed", within=180)
    resumed = next(request for request in model.requests if "Make two" in request.prompt)
    assert "It is swordfish." in resumed
    assert (resumed.key, resumed.session, landed["session_id"]) == (model.key, *[paused["session_id"]] * 2)
    assert git(remote, "log", "--format=%s", "main").split("\n") == ["Add two", "Add one", "Begin"]


@pytest.mark.exhaustive
async def test_an_upgrade_keeps_the_data_and_renews_the_bus_permissions_and_a_newer_database_is_refused(server):
    await server.configure()
    await server.operator.put("/secrets/kept", value="over the upgrade")
    permissions = server.checkout / "libs/runtime/domo_runtime/permissions.py"
    permissions.write_text(permissions.read_text().replace('"allow": publish', '"allow": [*publish, "upgraded"]'))
    started = server.containers("nats")[0]["State"]["StartedAt"]
    server.make("up")
    await server.ready()
    assert '"upgraded"' in server.inside("nats", "cat", "/run/secrets/server.conf")
    assert server.containers("nats")[0]["State"]["StartedAt"] > started
    assert "kept" in [secret["name"] for secret in await server.operator.items("/secrets")]

    mark = "UPDATE vault.vault_version SET version_num = {}".format
    server.inside("postgres", "psql", "--command", mark("'9' || version_num"))
    refusal = server.make("up", fails=True)
    server.settings = None  # The next test must bring the stack up again.
    server.inside("postgres", "psql", "--command", mark("substr(version_num, 2)"))
    assert "newer than this program" in refusal
