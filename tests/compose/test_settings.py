"""The deployment's settings, as far as they need no Docker."""

import importlib
import os
import re
import subprocess
import sys
import textwrap

import pytest
from pydantic import TypeAdapter

from domo_cli.stack.containers.choices import Choices
from domo_cli.stack.containers.invitations import Invitation, new_name
from domo_cli.stack.containers.shares import BusAccess
from domo_contracts.calls import Service
from domo_contracts.values import Name
from domo_runtime.lifecycle import CannotStart
from domo_runtime.program import read_settings
from tests.support.containers import ROOT

COMPOSE = "".join((ROOT / name).read_text() for name in ("compose.yaml", "compose.sandbox.yaml", "deploy/parts.yaml"))


@pytest.fixture
def choose(monkeypatch):
    def choose(**settings):
        environment = {f"DOMO_{name.upper()}": value for name, value in settings.items()}
        monkeypatch.setattr(os, "environ", environment)
        return read_settings(Choices)

    return choose


def test_every_setting_of_a_service_reaches_its_container_and_every_setting_of_compose_is_in_the_manual():
    written = "".join(path.read_text() for path in (ROOT / "cli/domo_cli/stack/containers").glob("*.py")).upper()
    given = set(re.findall(r"DOMO_\w+", COMPOSE + written + (ROOT / "deploy/start-sandbox").read_text()))
    kinds = [getattr(importlib.import_module(f"domo_{name}.settings"), f"{name.title()}Settings") for name in Service]
    assert {f"DOMO_{field.upper()}" for kind in (*kinds, Choices) for field in kind.model_fields} - given == set()

    open_to_the_operator = {*re.findall(r"\$\{(DOMO_\w+)", COMPOSE), *re.findall(r"(DOMO_\w+):\n", COMPOSE)}
    assert open_to_the_operator - set(re.findall(r"DOMO_\w+", (ROOT / "docs/deploy.md").read_text())) == set()


def test_addresses_are_taken_as_people_type_them(choose):
    assert choose(port="8000", host="0.0.0.0").gateway_address == "http://127.0.0.1:8000"
    chosen = choose(
        url="https://Domo.Example.org/",
        gateways="2",
        port="7816-7817",
        nats_public_name="Domo.Example.org.",
        postgres_url="postgres://me:secret@db/domo?sslmode=require",
    )
    assert (chosen.gateway_address, chosen.nats_public_name) == ("https://domo.example.org", "domo.example.org")
    assert chosen.postgres_url.get_secret_value() == "postgresql://me:secret@db/domo?sslmode=require"


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"gateways": "2"}, "Set DOMO_PORT=7816-7817"),
        ({"doors": "2", "door_port": "7826-7827"}, "Set DOMO_DOOR_URL"),
        ({"port": "http"}, "DOMO_PORT: Give a port"),
        ({"url": "ftp://x"}, "DOMO_URL: That is not the address"),
        ({"repos": "src"}, "DOMO_REPOS: Give an absolute path"),
        ({"nats_public_name": "tls://x:4222"}, "without a scheme or a port"),
        ({"postgres_url": "postgresql://me:sec/ret@db/domo"}, "DOMO_POSTGRES_URL: Give postgresql://"),
    ],
)
def test_a_wrong_setting_is_named_with_its_remedy(choose, settings, advice):
    with pytest.raises(CannotStart, match=advice) as refusal:
        choose(**settings)
    assert "sec/ret" not in str(refusal.value)


def test_an_invitation_survives_a_terminal_and_a_cut_one_is_refused():
    bus = BusAccess(url="tls://a:4222", password="p" * 48, authority="c" * 600)
    sent = Invitation(bus=bus, egress_password="e" * 48, door_url="https://b")
    line = sent.line()
    around = f"make: Entering directory '/srv'\n{line}\nmake: Leaving directory '/srv'\n"
    for pasted in (f" {line}\r\n", textwrap.fill(line, 80), around):
        assert Invitation.read(pasted) == sent
    for pasted in ("", line[:-30], line[5:]):
        with pytest.raises(CannotStart, match="not a whole invitation"):
            Invitation.read(pasted)


@pytest.mark.parametrize("machine", ["ubuntu", "Operator's PC.local", "", "x" * 200])
def test_machines_of_one_name_give_sandboxes_of_two(machine):
    assert TypeAdapter(Name).validate_python(new_name(machine)) != new_name(machine)


@pytest.mark.slow
@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_without_docker_the_tests_skip_unless_this_is_ci(ci, outcome, tmp_path):
    argv = (sys.executable, "-m", "pytest", "-qrs", "-p", "no:cacheprovider", "tests/compose", "-k", "idle_stack")
    done = subprocess.run(argv, cwd=ROOT, env={"PATH": str(tmp_path), "CI": ci}, capture_output=True, text=True)
    assert outcome in done.stdout
    assert "No Docker engine answers" in done.stdout
