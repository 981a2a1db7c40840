"""What `make up` gives: a hardened stack, in which each container knows only what it must."""

import json
import re

import pytest

from domo_contracts.calls import DOOR, GATEWAY, SANDBOX, TRAIN
from domo_contracts.queues import ACCEPT_QUEUE
from domo_contracts.vault import LIST_SECRETS, READ_CREDENTIAL, READ_RUN_SECRETS
from tests.compose.machines import SERVICES, docker, service_of
from tests.support.operator import PASSPHRASE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800), pytest.mark.xdist_group("shared_server")]

AS_THE_DOOR = """
import asyncio, json, ssl, sys
import nats
from domo_door.settings import DoorSettings
from domo_runtime.program import read_settings

async def main(settings):
    refused = []
    async def note(error):
        refused.append(str(error))
    client = await nats.connect(
        settings.nats_url, user="door", password=settings.nats_password.get_secret_value(), error_cb=note,
        tls=ssl.create_default_context(cafile=settings.nats_ca_file), inbox_prefix="_INBOX_door",
    )
    for subject in sys.argv[1:]:
        await (client.subscribe(subject) if subject.endswith(">") else client.publish(subject, b"{}"))
    await client.request("call.vault.health.door", b"{}", timeout=30)
    await client.close()
    print(json.dumps(refused))

asyncio.run(main(read_settings(DoorSettings)))
"""


async def test_the_idle_stack_stays_under_900_mb(server):
    await server.configure(repos="")
    running = [container.ID for container in server.compose.get_containers()]
    units = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
    lines = docker("stats", "--no-stream", "--format", "{{.MemUsage}}", *running).split("\n")
    used = [float(number) * units[unit] for number, unit in (re.match(r"([\d.]+)(\w+)", x).groups() for x in lines)]
    print(f"Idle: {sum(used) / 1e6:.0f} MB")
    assert len(used) == len(SERVICES) + 2
    assert 100e6 < sum(used) < 900e6


async def test_make_up_prints_the_link_once_and_domo_works_with_only_docker(server):
    await server.configure(repos="")
    assert server.link.startswith(f"{server.url}/ui/setup#")
    assert server.link.partition("#")[2] not in "".join(server.compose.get_logs())
    before = [each.ID for each in server.compose.get_containers()]
    again = server.make("up")
    assert "setup#" not in again
    assert f"deploy/domo login --url {server.url}" in again
    assert [each.ID for each in server.compose.get_containers()] == before

    server.domo("login", typed=PASSPHRASE)
    assert "Landlock" in server.domo("doctor")
    sample = await server.operator.post("/sample")
    await server.operator.post(f"/queues/{sample['id']}/accept", steps_cap=sample["suggested_cap"], landing="auto")
    await server.operator.until(sample["id"], outcome="landed", within=180)


async def test_every_container_is_hardened_and_has_only_its_own_credentials(server):
    await server.configure(repos="")
    containers = {service_of(container): container for container in server.containers()}
    assert set(containers) == {*SERVICES, "postgres", "nats", "credentials", "init"}
    for name, container in containers.items():
        host = container["HostConfig"]
        assert (host["ReadonlyRootfs"], host["Privileged"], host["CapDrop"]) == (True, False, ["ALL"]), name
        assert host["SecurityOpt"] == ["no-new-privileges:true"]
        assert all((host["Memory"], host["PidsLimit"], host["LogConfig"]["Config"]["max-size"]))
        assert not [mount for mount in container["Mounts"] if mount["Source"].endswith(".sock")]
        if name != "credentials":
            assert (container["Config"]["User"] in ("10001:10001", "postgres"), host["CapAdd"]) == (True, None)
        if name not in ("credentials", "init"):
            assert (host["RestartPolicy"]["Name"], container["State"]["Health"]["Status"]) == (
                "unless-stopped",
                "healthy",
            )
    published = {
        (name, binding["HostIp"], int(binding["HostPort"]))
        for name, container in containers.items()
        for bindings in (container["HostConfig"]["PortBindings"] or {}).values()
        for binding in bindings
    }
    assert published == {("gateway", "127.0.0.1", server.port), ("door", "127.0.0.1", server.door_port)}

    everything = json.dumps(containers) + "".join(server.compose.get_logs())
    held = {
        name: set(re.findall(r"\b[0-9a-f]{48}\b", server.inside(name, "sh", "-c", "tail -n +1 /run/secrets/*")))
        for name in (*SERVICES, "postgres")
    }
    counts = {"gateway": 1, "door": 1, "egress": 1, "sandbox": 1, "postgres": 1, "engine": 3}
    counts |= dict.fromkeys(("train", "agora", "hub", "vault"), 2)
    assert {name: len(passwords) for name, passwords in held.items()} == counts
    assert len(set().union(*held.values())) == sum(counts.values())
    assert not [password for passwords in held.values() for password in passwords if password in everything]

    jetstream = json.loads(server.inside("nats", "wget", "-qO-", "http://127.0.0.1:8222/jsz"))
    assert jetstream["config"]["sync_always"]


async def test_the_doors_credentials_make_no_operators_call_and_read_no_secret(server):
    await server.configure(repos="")
    owners = ((ACCEPT_QUEUE, GATEWAY), (LIST_SECRETS, GATEWAY), (READ_CREDENTIAL, TRAIN), (READ_RUN_SECRETS, SANDBOX))
    subjects = [call.subject(caller) for call, rightful in owners for caller in (rightful, DOOR)]
    subjects += ["call.vault.>", "_INBOX_sandbox.>", "_INBOX_train.>"]
    refused = json.loads(server.inside("door", "python", "-c", AS_THE_DOOR, *subjects))
    assert all("permissions violation" in error for error in refused)
    assert {error.split('"')[1] for error in refused} == {subject.lower() for subject in subjects}
