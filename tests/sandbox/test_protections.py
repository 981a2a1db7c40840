"""What `domo doctor` says of the cage is what a worker finds, on each kernel and for each user."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from domo_contracts.orders import Cage
from domo_sandbox.cage import facts, landlock
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.namespaces import Namespaces
from domo_sandbox.cage.network import Network
from domo_sandbox.settings import CageSettings
from tests.sandbox import probes
from tests.sandbox.kernels import EVERY_KERNEL

on_every_kernel = EVERY_KERNEL[0]

SOURCE = Path(__file__).parents[2]
AS_AN_ORDINARY_USER = f"""
import os, sys
from pathlib import Path
from domo_runtime.privileges import become, prctl
from domo_sandbox.cage import namespaces, policy
refused, folder, *argv = sys.argv[1:]
if os.geteuid() == 0:
    become(*policy.worker_ids(), map(Path, (folder, sys.executable, sys.prefix, sys.base_prefix, "{SOURCE}")))
    prctl(4, 1)  # Dumpable again, or its files in /proc stay root's.
if refused:
    namespaces.own_mounts()
    Path("/proc/sys/user/max_user_namespaces").write_text("0")  # For this user namespace alone.
os.execv(sys.executable, [sys.executable, "-I", *argv])
"""
INSPECT = "from domo_sandbox.cage.facts import inspect; print(inspect().model_dump_json())"


def enforced(cage, names=None):
    return {each.name: each.enforced for each in cage.protections if names is None or each.name in names}


@on_every_kernel
async def test_the_facts_are_what_a_worker_finds(kernel, yard):
    abi, private_network = kernel
    with probes.targets(yard) as targets:
        held = targets.held(await probes.outcomes(yard, targets.actions, read=targets.read, network=targets.network))
    cage = facts.inspect()
    assert held == enforced(cage, held)
    assert cage.landlock_abi == (abi or landlock.abi())
    gaps = set() if private_network else {"hosts"}
    gaps |= {"signals", "device controls"} if abi == 4 else set()
    assert {name for name in held if not held[name]} == gaps
    assert set(enforced(cage)) - set(held) <= {"separate user", "private devices", "resources", "latest Landlock"}


def test_each_probe_gets_through_without_a_cage(yard):
    with probes.targets(yard) as targets:
        found = json.loads(subprocess.check_output([sys.executable, "-c", probes.program(targets.actions)]))
        assert not any(targets.held(found).values())
    # A kernel may be built without the others.
    assert all(name.startswith("other protocols") for name in found if found[name] != "done")


@pytest.mark.parametrize("refused", ["", "refused"], ids=["with-namespaces", "without"])
def test_the_facts_hold_for_an_ordinary_user(yard, refused):
    def python(*args):
        command = [sys.executable, "-c", AS_AN_ORDINARY_USER, refused, yard.root, *args]
        return subprocess.check_output(command, env=os.environ | {"DOMO_LANDLOCK_ABI": "6"}, cwd="/")

    cage = Cage.model_validate_json(python("-c", INSPECT))
    with probes.targets(yard) as targets:
        options = [*yard.policy(targets.read).arguments(), *targets.network.arguments(), "--abi=6"]
        worker = (sys.executable, "-I", "-c", probes.program(targets.actions))
        held = targets.held(json.loads(python("-m", "domo_sandbox.cage.launcher", *options, "--", *worker)))
    assert held == enforced(cage, held)
    assert (held["hosts"], enforced(cage)["private devices"]) == (not refused, not refused)
    assert not enforced(cage)["separate user"]


@pytest.mark.parametrize("kernel", [(4, False), (6, True)], indirect=True, ids=str)
async def test_a_project_that_allows_unix_sockets_opens_what_the_facts_warn_of(kernel, yard):
    with probes.targets(yard) as targets:
        network = targets.network._replace(unix_sockets=True)
        held = targets.held(await probes.outcomes(yard, targets.actions, read=targets.read, network=network))
    warned = {each.name for each in facts.inspect().protections if "`unix_sockets`" in each.detail}
    assert {name for name in held if held[name] != enforced(facts.inspect())[name]} == warned
    assert "Unix sockets" in warned


@pytest.mark.parametrize("kernel", [(6, False)], indirect=True, ids=str)
async def test_udp_stays_open_where_workers_need_dns_and_the_facts_say_so(kernel, yard):
    with probes.targets(yard) as targets:
        network = targets.network._replace(servers=frozenset({("egress.test", 7809)}))
        held = targets.held(await probes.outcomes(yard, targets.actions, read=targets.read, network=network))
    assert held == enforced(facts.inspect(network=network), held)
    assert not held["UDP ports"]


@pytest.mark.parametrize("kernel", [(4, False)], indirect=True, ids=str)
def test_doctor_names_the_settings_that_weaken_the_cage(kernel, yard):
    command = [Path(sys.executable).with_name("domo"), "doctor", "--json", "--url", "http://127.0.0.1:%d"]
    command[-1] %= probes.free_port()
    said = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    found = {each["name"].removeprefix("cage: "): each for each in said["findings"]}
    assert {name: found[name]["status"] == "ok" for name in enforced(facts.inspect())} == enforced(facts.inspect())
    assert "DOMO_LANDLOCK_ABI holds the cage to Landlock ABI 4" in found["latest Landlock"]["detail"]
    assert "Hosts are not enforced" in found["hosts"]["detail"]
    assert "DOMO_PRIVATE_NETWORK is off" in found["hosts"]["detail"]


def test_a_cap_cannot_turn_the_cage_off():
    with pytest.raises(ValidationError, match="greater than or equal to 3"):
        CageSettings(landlock_abi=0)


@pytest.mark.parametrize(("abi", "problem"), [(0, "no Landlock"), (2, "ABI 2")])
def test_a_kernel_that_is_too_old_is_told_so(abi, problem):
    cage = facts.describe(Means(abi, Namespaces.NONE), CageSettings(), Network(), kernel_abi=abi)
    assert problem in cage.problem
    assert not enforced(cage)["files"]


def test_an_internal_network_enforces_hosts():
    cage = facts.describe(Means(6, Namespaces.NONE), CageSettings(internal_network=True), Network(), kernel_abi=6)
    assert enforced(cage)["hosts"]
    assert "latest Landlock" not in enforced(cage)
