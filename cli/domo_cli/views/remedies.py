"""The command that settles a proposal, a hold or an item of the inbox."""

from domo_cli.views.budgets import raising
from domo_contracts import room
from domo_contracts.agents import Agent, Harness
from domo_contracts.inbox import InboxItem
from domo_contracts.queues import HoldKind, Queue
from domo_contracts.settings import Settings

SEE_INBOX = "domo inbox"
"""For a hold whose remedy is the daily budget's or the agent's, which the queue does not know."""


def remedy(kind: str, queue: Queue) -> str:
    match kind:
        case "proposal" | HoldKind.STEP_CAP:
            return f"domo queues accept {queue.id} --cap {queue.suggested_cap}"
        case HoldKind.BUDGET if options := raising(queue.spent, queue.budget):
            return f"domo queues edit {queue.id} {options}"
        case HoldKind.QUESTION:
            return f"domo queues message {queue.id} 'Your answer'"
        case HoldKind.CONFIRM:
            return f"domo queues land {queue.id}"
        case HoldKind.WAIVER:
            return f"domo queues waive {queue.id} 'Why it may land without'"
        case HoldKind.REVIEW if queue.landing_status and queue.landing_status.pull:
            return queue.landing_status.pull.url
        case HoldKind.DECISION:
            return f"domo agora show {queue.id}"
        case HoldKind.IDLE:
            return f"domo chat --continue {queue.id}"
        case HoldKind.BUDGET | HoldKind.SIGN_IN:
            return SEE_INBOX
        case HoldKind.VAULT_LOCKED:
            return "domo login"
        case _:
            return f"domo queues resume {queue.id}"


def keyed_remedy(item: InboxItem, url: str) -> str:
    """For an item that another service than the engine keeps. Without a command, its page."""
    number = (item.key or "").rpartition(".")[2]
    match item.kind:
        case "intake":
            return f"domo intake {(item.key or '').partition('.')[2]}"
        case room.PAUSED_KIND:
            return "domo room resume"
        case room.REQUEST_KIND:
            return f"domo room answer {number} 'Your answer'"
        case _:
            return url + (item.link or "/ui")


def daily_remedy(settings: Settings) -> str:
    return f"domo settings {raising(settings.spent_today, settings.daily_budget, '--daily-')}".strip()


def agent_remedy(kind: str, agent: Agent) -> str:
    if kind == HoldKind.SIGN_IN and agent.harness in (Harness.CLAUDE, Harness.CODEX):
        has_key = any(variable.endswith("_API_KEY") for variable in agent.secrets)
        return f"domo agents set {agent.name} --key" if has_key else f"domo agents sign-in {agent.name}"
    return f"domo agents resume {agent.name}"
