"""Across runs: what the blind audit found that the review missed, by agent. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from domo_contracts.findings import Label, Source
from domo_contracts.pipelines import Catch, Pipeline, Score, Scoreboard, caught

_CATCHES_SHOWN = 20


def scoreboard_of(pipeline: Pipeline) -> Scoreboard:
    """A defect counts once for each tree in which it was reported."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    catches = []
    for examination in reversed(pipeline.examinations):
        evidence, missed = examination.evidence, caught(examination)
        audited = {finding.id: finding for finding in evidence.findings if finding.source is Source.AUDIT}
        sources = {reading.source for reading in evidence.readings}
        for reading in evidence.readings:
            if reading.source is Source.AUDIT:
                counts[reading.agent]["audits"] += 1
            elif Source.AUDIT in sources:
                counts[reading.agent].update(reviews=1, missed=len(missed))
        for group in examination.groups:
            finders = sorted({audited[finding].agent for finding in group.findings if finding in audited})
            for agent in finders:
                counts[agent].update(
                    found=1,
                    disputed=int(group.label is Label.DISPUTED),
                    caught=int(group in missed),
                    caught_alone=int(group in missed and len(finders) == 1),
                )
            if group in missed and evidence.reviewer:
                catches.append(
                    Catch(
                        queue=pipeline.queue,
                        title=pipeline.title,
                        finding=audited[group.findings[0]],
                        label=group.label,
                        found_by=finders,
                        missed_by=evidence.reviewer,
                    )
                )
    return _board(counts, catches)


def summed(boards: Iterable[Scoreboard]) -> Scoreboard:
    """`boards`: newest first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    catches = []
    for board in boards:
        catches += board.catches
        for score in board.agents:
            counts[score.agent].update(score.model_dump(exclude={"agent"}))
    return _board(counts, catches)


def _board(counts: dict[str, Counter[str]], catches: list[Catch]) -> Scoreboard:
    scores = [Score(agent=agent, **counts[agent]) for agent in sorted(counts)]
    return Scoreboard(agents=scores, catches=catches[:_CATCHES_SHOWN])
