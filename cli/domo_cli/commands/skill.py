"""`domo skill`. It runs on the agent's machine, so it asks the door, and needs no log-in."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import httpx
from typer import Argument, Option

from domo_cli.addresses import address
from domo_cli.command import JsonOption, Output, group
from domo_cli.failure import Failure
from domo_cli.inputs import expanded

app = group("The skill that teaches an agent to book and deliver work.")

_NAME = "maggiordomo"


class Reader(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    HERMES = "hermes"

    @property
    def home(self) -> Path:
        variable = {Reader.CLAUDE: "CLAUDE_CONFIG_DIR", Reader.CODEX: "CODEX_HOME", Reader.HERMES: "HERMES_HOME"}[self]
        return expanded(os.environ.get(variable) or f"~/.{self}")


def _fetch(door: str) -> bytes:
    try:
        reply = httpx.get(f"{door}/SKILL.md", timeout=30, trust_env=door.startswith("https:"))
    except httpx.TransportError as error:
        raise Failure(f"No door answers at {door} ({error}). Give its address with --door.") from None
    if not (reply.is_success and reply.text.startswith(f"---\nname: {_NAME}\n")):
        raise Failure(
            f"{door} answered with HTTP {reply.status_code}, but not with the skill. "
            "--door takes the agents' address, not the operator's."
        )
    return reply.content


@app.command()
def install(
    readers: Annotated[
        list[Reader] | None,
        Argument(metavar="[claude|codex|hermes]...", case_sensitive=False, help="Default: those that you have used."),
    ] = None,
    door: Annotated[str, Option(envvar="DOMO_DOOR", metavar="URL", help="The door.")] = "http://127.0.0.1:7807",
    as_json: JsonOption = False,
) -> None:
    """Put the door's SKILL.md where Claude Code, Codex or Hermes looks for skills."""
    readers = readers or [reader for reader in Reader if reader.home.is_dir()]
    if not readers:
        raise Failure("Found no folder of Claude Code, Codex or Hermes here. Name one: domo skill install claude")
    skill = _fetch(address(door))
    paths = {reader: reader.home / "skills" / _NAME / "SKILL.md" for reader in readers}
    for path in paths.values():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(skill)
        except OSError as error:
            raise Failure(f"Cannot write {path}: {error.strerror}.") from None
    Output(as_json).show(paths, *(f"Installed {path}" for path in paths.values()))
