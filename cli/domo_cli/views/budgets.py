"""What has been spent of a budget, and the options that raise it."""

from domo_contracts.budgets import Budget, Spent
from domo_contracts.wording import duration, raised


def against(spent: Spent, budget: Budget) -> str | None:
    """For each limit that is set."""
    parts = (
        budget.tokens and f"{spent.tokens:,} of {budget.tokens:,} tokens",
        budget.usd and f"${spent.usd:,.2f} of ${budget.usd:,.2f}",
        budget.seconds and f"{duration(spent.seconds)} of {duration(budget.seconds)}",
    )
    return ", ".join(part for part in parts if isinstance(part, str)) or None


def raising(spent: Spent, budget: Budget, prefix: str = "--") -> str:
    """Empty if no limit is used up."""
    wanted = raised(budget, spent)
    options = {
        "tokens": f"tokens {wanted.tokens}",
        "usd": f"usd {round(wanted.usd or 0, 6):.15g}",
        "seconds": f"time {wanted.seconds}s",
    }
    return " ".join(prefix + options[name] for name, limit in wanted if limit != getattr(budget, name))
