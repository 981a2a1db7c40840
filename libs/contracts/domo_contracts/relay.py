"""The key relay: which agents call their model through egress, and what egress asks and tells about each call.

A relayed run holds a stand-in where its key would be. For each call egress shows the stand-in to the vault, which asks
the engine whose it is, and answers with the key.
"""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from domo_contracts import log_ins
from domo_contracts.agents import Agent, Harness, Preset
from domo_contracts.calls import EGRESS, ENGINE, VAULT, Call, Command
from domo_contracts.errors import DomoError, Forbidden, NotFound, Unauthorized, VaultLocked
from domo_contracts.runs import EndCause
from domo_contracts.values import Model, Nothing, WithToken

PATH = "/model"
"""Where egress serves the relay. To a worker it is a base URL like any other."""
LAST_CALL_PATH = "/last-call"
"""A GET with a stand-in gives `LastCall`."""
_VENDOR_URLS = {Harness.CLAUDE: "https://api.anthropic.com", Harness.CODEX: "https://api.openai.com/v1"}
PRESET_KEY_VARIABLES = {
    Preset.HERMES: ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"),
    Preset.OPENCODE: ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY"),
    Preset.GEMINI: ("GEMINI_API_KEY",),
}
SDK_VARIABLES = {"OPENAI_API_KEY": "OPENAI_BASE_URL", "ANTHROPIC_API_KEY": "ANTHROPIC_BASE_URL"}
"""Where the vendors' libraries look for their key, and for their server."""


@dataclass(frozen=True)
class Route:
    base_url: str
    variable: str
    """Holds the stand-in."""
    secret: str | None
    """The key's. None for a server that wants none."""


def route_of(agent: Agent) -> Route | None:
    """None if the agent talks to its model by itself, with whatever secrets it is given."""
    base_url, accepted = agent.base_url or _VENDOR_URLS.get(agent.harness), _key_variables(agent)
    if base_url is None or agent.preset == Preset.GEMINI or is_signed_in(agent):
        return None
    if variable := next((name for name in accepted if name in agent.secrets), None):
        return Route(base_url, variable, agent.secrets[variable])
    # A program that we do not know may have its key in any variable, and would then never show the stand-in.
    is_known = agent.preset or agent.harness in _VENDOR_URLS
    return Route(base_url, accepted[0], None) if agent.base_url and is_known else None


def _key_variables(agent: Agent) -> tuple[str, ...]:
    if agent.preset:
        return PRESET_KEY_VARIABLES[agent.preset]
    return log_ins.KEY_VARIABLES.get(agent.harness, tuple(SDK_VARIABLES))


def is_signed_in(agent: Agent) -> bool:
    return log_ins.VARIABLES.get(agent.harness) in agent.secrets


def caged_secrets(agent: Agent) -> dict[str, str]:
    """Those of the agent's secrets that its runs get. A CLI gets no API key, and nobody a relayed one by any name."""
    route, keys = route_of(agent), log_ins.KEY_VARIABLES.get(agent.harness, ())
    relayed = route and route.secret
    return {variable: name for variable, name in agent.secrets.items() if variable not in keys and name != relayed}


def exposure(agent: Agent) -> str | None:
    """Tells the operator which of the agent's secrets its workers can read. None if it has none."""
    route, caged = route_of(agent), list(caged_secrets(agent))
    sentences = []
    if route and route.secret:
        sentences.append("Its API key stays out of the cage: workers get a stand-in.")
    if is_signed_in(agent):
        caged.remove(log_ins.VARIABLES[agent.harness])
        sentences.append("Its log-in enters the cage, where a worker can read it. An API key would stay out.")
    if caged:
        verb, them = ("enters", "it") if len(caged) == 1 else ("enter", "them")
        sentences.append(f"{', '.join(caged)} {verb} the cage, where a worker can read {them}.")
    with_server = route_of(agent.model_copy(update={"base_url": "http://any"}))
    if not route and with_server and with_server.secret:
        sentences.append("To keep its model's key out, name its model server.")
    return " ".join(sentences) or None


def without_version(base_url: str) -> str:
    return base_url.removesuffix("/v1")


def with_version(base_url: str) -> str:
    """Some servers have another version, or have it in the middle: `/v1beta/openai`."""
    return base_url if re.search(r"/v\d", urlsplit(base_url).path) else f"{base_url}/v1"


class BudgetSpent(DomoError, code="budget_spent", status=402):
    """The queue's budget, or the day's, allows no further call to the model."""


class Admission(Model):
    run: int
    base_url: str
    secret: str | None


class Upstream(Model):
    run: int
    base_url: str
    key: str | None = Field(repr=False)


_Count = Annotated[int, Field(ge=0)]


class Metered(Model):
    """Tokens that the run's earlier reports do not hold."""

    run: int
    input_tokens: _Count
    cached_tokens: _Count
    output_tokens: _Count


class RefusedCall(Model):
    cause: EndCause
    detail: str


class LastCall(Model):
    """What egress remembers of a run's latest call to its model."""

    boot: str
    """New at each start of egress, which then remembers no call."""
    made: bool
    refusal: RefusedCall | None
    """If it was we who refused it, and not the model's server."""


_REFUSALS = (Unauthorized, BudgetSpent)

ADMIT = Call(ENGINE, "relay.admit", WithToken[Nothing], Admission, {VAULT}, _REFUSALS)
READ_UPSTREAM = Call(
    VAULT, "secrets.upstream", WithToken[Nothing], Upstream, {EGRESS}, (*_REFUSALS, VaultLocked, NotFound, Forbidden)
)
"""The server and the key for one call of the live run that has this stand-in."""
METER = Command(ENGINE, "relay.meter", Metered, Nothing, {EGRESS})
"""Counts after the run's end too, since the vendor charges for a reply that was cut off."""
