"""What Claude Code's events say of the tokens and money spent."""

from collections.abc import Mapping
from typing import Any

from domo_contracts.runs import Usage
from domo_sandbox.harnesses.tokens import Tokens, figures, total

_OF_A_REPLY = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_OF_A_MODEL = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")


class Tally:
    """One run's tokens, reply by reply, so that they are known even if the run is killed."""

    def __init__(self) -> None:
        self._settled = Tokens()
        self._earlier = Tokens()
        """The replies since the last result, but for the latest."""
        self._latest: dict[str, int] = {}

    def begin_reply(self, usage: Mapping[Any, Any]) -> None:
        self._earlier, self._latest = self._streamed(), {}
        self.revise_reply(usage)

    def revise_reply(self, usage: Mapping[Any, Any]) -> None:
        """Each figure is for the whole reply so far, and only those that have changed need be given."""
        for name, figure in zip(_OF_A_REPLY, figures(usage, *_OF_A_REPLY), strict=True):
            self._latest[name] = max(figure, self._latest.get(name, 0))

    def settle(self, result: Mapping[Any, Any]) -> None:
        """A result also counts calls that are not streamed, such as a summary's, but not a reply that was cut off."""
        counted = total(_tokens(model, _OF_A_MODEL) for model in _models(result.get("model_usage_since_last_result")))
        self._settled = total([self._settled, Tokens(*map(max, counted, self._streamed()))])
        self._earlier, self._latest = Tokens(), {}

    def tokens(self) -> Tokens:
        return total([self._settled, self._streamed()])

    def _streamed(self) -> Tokens:
        return total([self._earlier, _tokens(self._latest, _OF_A_REPLY)])


def session_totals(result: Mapping[Any, Any]) -> Usage | None:
    """The price of a model that Claude Code does not know is its guess, and so is left out."""
    models = _models(result.get("modelUsage"))
    totals, cost = total(_tokens(model, _OF_A_MODEL) for model in models).as_usage(), result.get("total_cost_usd")
    is_priced = all(model.get("costBasis") != "unknown" for model in models)
    if totals and is_priced and isinstance(cost, int | float) and 0 <= cost < 10**9:
        return totals.model_copy(update={"cost_usd": float(cost)})
    return totals


def _models(by_name: object) -> list[dict[Any, Any]]:
    return [model for model in by_name.values() if isinstance(model, dict)] if isinstance(by_name, dict) else []


def _tokens(usage: Mapping[Any, Any], names: tuple[str, ...]) -> Tokens:
    fresh, stored, cached, output = figures(usage, *names)
    return Tokens(fresh + stored + cached, cached, output)
