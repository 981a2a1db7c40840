"""What the pages and the CLI both say about counts, times, schedules and budgets."""

from datetime import UTC, datetime

from cronsim import CronSim

from domo_contracts.budgets import Budget, Spent


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return "once" if number == 1 else counted(number, "time")


def duration(seconds: int) -> str:
    """In its two largest units."""
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min")) if hours else ((minutes, "min"), (seconds, "s"))
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"


def explained(schedule: str) -> str:
    return CronSim(schedule, datetime.now(UTC)).explain()


def raised(budget: Budget, spent: Spent) -> Budget:
    """A suggestion: each limit that is used up grows by its first size, as often as it takes to leave room."""
    used = dict(spent)
    grown = {name: limit * (used[name] // limit + 1) for name, limit in budget if limit}
    return budget.model_copy(update=grown)
