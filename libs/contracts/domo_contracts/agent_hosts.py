"""What an agent reaches whatever its project allows: its vendor, or the model server that the operator gave it."""

from contextlib import suppress

from domo_contracts.agents import Agent, Harness, Preset
from domo_contracts.hosts import Endpoint
from domo_contracts.relay import route_of

_OF_A_HARNESS = {
    Harness.CLAUDE: ("api.anthropic.com", "claude.ai", "platform.claude.com", "console.anthropic.com"),
    Harness.CODEX: ("api.openai.com", "chatgpt.com", "auth.openai.com"),
}
_OF_A_PRESET = {Preset.OPENCODE: ("opencode.ai",), Preset.GEMINI: ("generativelanguage.googleapis.com",)}
_OF_A_KEY = {
    "ANTHROPIC_API_KEY": "api.anthropic.com",
    "CLAUDE_CODE_OAUTH_TOKEN": "api.anthropic.com",
    "OPENAI_API_KEY": "api.openai.com",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
}
"""An agent that can use many vendors shows by its key which one is its own."""


def vendor_hosts(agent: Agent) -> list[str]:
    """Rules. An agent with a server of its own has no vendor but that."""
    if agent.base_url:
        return []
    own = _OF_A_PRESET.get(agent.preset, ()) if agent.preset else _OF_A_HARNESS.get(agent.harness, ())
    keyed = (_OF_A_KEY[variable] for variable in agent.secrets if variable in _OF_A_KEY)
    return [f"{host}:443" for host in dict.fromkeys((*own, *keyed))]


def own_server(agent: Agent) -> Endpoint | None:
    """The one that it calls through the proxy. The relay's is not open, or a worker could do more there than call."""
    if agent.base_url and not route_of(agent):
        with suppress(ValueError):  # Then the proxy says what is wrong with the name, when the agent asks for it.
            return Endpoint.of_url(agent.base_url)
    return None
