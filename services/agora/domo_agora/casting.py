"""Which two agents take a pipeline."""

from collections.abc import Sequence

from domo_contracts import limits
from domo_contracts.agents import LIST_AGENTS, Agent, Harness
from domo_contracts.errors import InvalidInput
from domo_contracts.values import Paging
from domo_runtime.bus import Bus

_USUAL = {Harness.CLAUDE: "Claude Code", Harness.CODEX: "Codex"}


async def cast(bus: Bus, named: Sequence[str]) -> list[str]:
    """Those that are named, and for each seat that is left the oldest agent of a usual harness not yet seated."""
    page = await bus.call(LIST_AGENTS, Paging(limit=limits.PAGE_ITEMS))
    agents = list(page.items)
    while page.next:
        page = await bus.call(LIST_AGENTS, Paging(limit=limits.PAGE_ITEMS, after=page.next))
        agents += page.items

    pair = [_named(agents, name) for name in named]
    for harness, title in _USUAL.items():
        if len(pair) < 2 and all(agent.harness is not harness for agent in pair):
            if not (suitable := [agent for agent in agents if agent.harness is harness]):
                raise InvalidInput(f"Agora needs two agents, and there is no {title} agent. Add one, or name any two.")
            pair.append(min(suitable, key=lambda agent: agent.created_at))
    return [agent.name for agent in pair]


def _named(agents: Sequence[Agent], name: str) -> Agent:
    agent = next((agent for agent in agents if agent.name == name), None)
    if agent is None:
        raise InvalidInput(f"There is no agent '{name}'. Add it, or name another.")
    if agent.harness is Harness.REMOTE:
        raise InvalidInput(f"'{name}' is a remote agent. Agora needs agents that it can start in the cage.")
    return agent
