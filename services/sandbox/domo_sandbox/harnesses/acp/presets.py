"""How to start the agents that we know: with the operator's model, server and key, and without calls home."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from domo_contracts.agents import Preset, Tool
from domo_contracts.relay import PRESET_KEY_VARIABLES, with_version
from domo_contracts.runs import EndCause
from domo_sandbox.harnesses.driver import RunRefused, Situation
from domo_sandbox.harnesses.model_server import RETRIES, variables_for_any_program


@dataclass(frozen=True)
class Settings:
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """By path in the home. They name the key's variable, and never hold the key."""
    sql: Mapping[str, str] = field(default_factory=dict)
    """Statements for the agent's SQLite files, by path in the home."""


@dataclass(frozen=True)
class Recipe:
    name: str
    command: Sequence[str]
    """An agent's own command replaces the first word."""
    key_variables: Sequence[str]
    settings: Callable[[Situation, str | None], Settings]
    """Given the variable that holds the key, if there is one."""
    settings_in_home: Sequence[str] = ()
    """Removed before each run."""
    chatter: str | None = None
    """How the lines of standard error begin that the transcript is spared."""
    always_has_shell: bool = False
    """It runs commands without asking, and the preset cannot switch that off."""
    takes_mcp_unannounced: bool = False
    fails_without_usage: bool = False
    """It reports a failed call to the model as a turn that has ended well, except that it has no usage."""


def _given(**env: str | None) -> dict[str, str]:
    return {name: value for name, value in env.items() if value}


def _model(situation: Situation, example: str) -> str:
    agent = situation.agent
    if not agent.model:
        raise RunRefused(EndCause.CANNOT_START, f"Agent {agent.name} has no model. Give it one, such as {example}.")
    return agent.model


_HERMES_PROVIDERS = {
    "OPENAI_API_KEY": "openai-api",
    "OPENROUTER_API_KEY": "openrouter",
    "ANTHROPIC_API_KEY": "anthropic",
    "GEMINI_API_KEY": "gemini",
}
_HERMES_FORGETS_ITS_SERVER = """
    UPDATE sessions SET billing_base_url = NULL, model_config = json_remove(model_config, '$.base_url')
"""
"""A session would keep the relay's address, which changes when the stack restarts."""


def _hermes(situation: Situation, key: str | None) -> Settings:
    model = {"default": _model(situation, "the name that its server lists")}
    if base_url := situation.base_url:
        model |= {"provider": "custom", "base_url": with_version(base_url), "api_key": f"${{{key}}}"}
    else:
        model["provider"] = _HERMES_PROVIDERS[str(key)]
    config = {
        "model": model,
        # The step's clocks and budgets end a turn, not a count of calls.
        "agent": {"api_max_retries": RETRIES + 1, "max_turns": 10_000},
        "approvals": {"mode": "manual"},  # So that it asks its client, and not a second model.
        # Its commands run in a login shell, which takes its PATH from /etc/profile, and so has no `domo-door`.
        "terminal": {"shell_init_files": ["~/.hermes/path.sh", "~/.profile", "~/.bashrc"]},
        # Each of these calls the model on the side, or downloads something.
        "auxiliary": {"title_generation": {"enabled": False}},
        "memory": {"nudge_interval": 0},
        "skills": {"creation_nudge_interval": 0},
        "curator": {"enabled": False},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    files = {"config.yaml": json.dumps(config, ensure_ascii=False), "path.sh": 'export PATH="$DOMO_PATH"\n'}
    if base_url:
        # No setting keeps it from fetching OpenRouter's list of models. A fresh cache does, for an hour.
        files["cache/openrouter_model_metadata.json"] = json.dumps({"domo/none": {}})
    sql = {".hermes/state.db": _HERMES_FORGETS_ITS_SERVER} if base_url else {}
    return Settings(files={f".hermes/{name}": text for name, text in files.items()}, sql=sql)


def _opencode(situation: Situation, key: str | None) -> Settings:
    tools, model = situation.role.tools, _model(situation, "PROVIDER/MODEL")
    permissions = {"bash": Tool.SHELL, "edit": Tool.EDIT, "read": Tool.READ, "skill": Tool.SKILLS}
    config: dict[str, Any] = {
        "model": model,
        "share": "disabled",
        "permission": {name: "allow" if tool in tools else "deny" for name, tool in permissions.items()},
        "instructions": [str(situation.checkout / "AGENTS.md")],
    }
    if base_url := situation.base_url:
        server: dict[str, Any] = {
            "npm": "@ai-sdk/anthropic" if key == "ANTHROPIC_API_KEY" else "@ai-sdk/openai-compatible",
            "options": {"baseURL": with_version(base_url), "apiKey": f"{{env:{key}}}"},
            "models": {model: {}},
        }
        config |= {"model": f"domo/{model}", "provider": {"domo": server}}
    switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG")
    env = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
    return Settings(env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def _gemini(situation: Situation, key: str | None) -> Settings:
    agent = situation.agent
    env = _given(
        GEMINI_MODEL=agent.model,
        GOOGLE_GEMINI_BASE_URL=agent.base_url,
        GEMINI_API_KEY=None if key else "none",
        GEMINI_CLI_TRUST_WORKSPACE="true",  # In a folder that it does not trust, it connects to no MCP server.
    )
    config = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    return Settings(env, {".gemini/settings.json": json.dumps(config)})


def recipe_for_command(situation: Situation) -> Recipe:
    """For an agent that we know nothing about."""
    settings = Settings(variables_for_any_program(situation))
    return Recipe(f"Agent {situation.agent.name}", (), (), lambda *_: settings)


RECIPES = {
    Preset.HERMES: Recipe(
        "Hermes",
        ("hermes", "acp"),
        PRESET_KEY_VARIABLES[Preset.HERMES],
        _hermes,
        settings_in_home=(".hermes/.env", ".hermes/auth.json", ".hermes/active_profile", ".hermes/hooks"),
        chatter=r"[\d :-]+ (\[INFO\] |\[WARNING\] tools\.registry: check_fn )",
        always_has_shell=True,
        takes_mcp_unannounced=True,
        fails_without_usage=True,
    ),
    Preset.OPENCODE: Recipe(
        "OpenCode",
        ("opencode", "acp"),
        PRESET_KEY_VARIABLES[Preset.OPENCODE],
        _opencode,
        settings_in_home=(".config/opencode", ".opencode", ".local/share/opencode/auth.json"),
    ),
    Preset.GEMINI: Recipe(
        "Gemini CLI",
        ("gemini", "--acp"),
        PRESET_KEY_VARIABLES[Preset.GEMINI],
        _gemini,
        settings_in_home=(".env", ".gemini/.env", ".gemini/extensions", ".gemini/policies"),
        always_has_shell=True,
    ),
}
