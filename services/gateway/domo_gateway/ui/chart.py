"""Usage as bars: one for each day, stacked by project."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from domo_contracts.overview import DailyUsage, UsageReport

_COLOURS = 5
OTHERS = "other projects"


class Measure(StrEnum):
    RUNS = "runs"
    TOKENS = "tokens"
    COST = "cost"

    def of(self, row: DailyUsage) -> float | None:
        """None is unknown."""
        usage = row.usage
        if self == Measure.TOKENS:
            counts = [count for count in (usage.input_tokens, usage.output_tokens) if count is not None]
            return sum(counts) if counts else None
        return row.runs if self == Measure.RUNS else usage.cost_usd


@dataclass(frozen=True)
class Block:
    day: date
    column: int
    series: str
    value: float
    top: float
    height: float
    """Like `top`, in hundredths of the chart's height."""


@dataclass(frozen=True)
class Chart:
    days: list[date]
    colours: dict[str, int]
    peak: float
    blocks: list[Block]


def chart(report: UsageReport, measure: Measure) -> Chart:
    # By runs whatever the measure, so that a project keeps its colour.
    runs: Counter[str] = Counter()
    for row in report.items:
        runs[row.project] += row.runs
    named = [project for project, _ in runs.most_common(_COLOURS)]
    series = named + [OTHERS] * (len(runs) > len(named))
    values = {day: dict.fromkeys(series, 0.0) for day in report.days}
    for row in report.items:
        values[row.day][row.project if row.project in named else OTHERS] += measure.of(row) or 0
    peak = max(sum(day.values()) for day in values.values())
    blocks = []
    for column, (day, amounts) in enumerate(values.items()):
        top = 100.0
        for name, value in amounts.items():
            if value:
                height = 100 * value / peak
                top -= height
                blocks.append(Block(day, column, name, value, round(top, 2), round(height, 2)))
    return Chart(report.days, {name: index for index, name in enumerate(series)}, peak, blocks)


def totals(rows: list[DailyUsage]) -> dict[Measure, float | None]:
    known = {measure: [value for row in rows if (value := measure.of(row)) is not None] for measure in Measure}
    return {measure: sum(values) if values else None for measure, values in known.items()}
