"""Whether the pages slow down as history grows: a large stack against one of a tenth of its size."""

import random
from collections import defaultdict
from pathlib import Path

from bench import history
from bench.figures import Figure, Target, percentile
from bench.stack import running

_WARM_UP = 10


def _visits(queues: int, number: int, chance: random.Random) -> dict[str, tuple[str, str]]:
    """Each page's address, and what it must show. The searches find one queue, a nineteenth, and all, in turn."""
    queue, topic = chance.randint(3, queues), chance.choice(history.TOPICS)
    searches = [
        (history.ticket(queue), history.title(queue)),
        (topic, f"Mend the {topic}"),
        ("mend", history.title(queues)),
    ]
    words, found = searches[number % len(searches)]
    return {
        "inbox": ("/ui", history.title(history.PROPOSAL_EVERY)),
        "queue list": ("/ui/queues", history.title(queues)),
        "queue page": (f"/ui/queues/{queue}", history.title(queue)),
        "search": (f"/ui/queues?q={words}", found),
    }


async def measure(folder: Path, queues: int = 10_000, events: int = 1_000_000, visits: int = 100) -> list[Figure]:
    times: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    chance, tenth = random.Random(0), queues // 10
    async with running(folder / "large") as large, running(folder / "small") as small:
        await history.fill(large, queues, events)
        await history.fill(small, tenth, events // 10)
        for number in range(-min(visits, _WARM_UP), visits):
            for stack, size in ((large, queues), (small, tenth)):
                for page, (path, shows) in _visits(size, number, chance).items():
                    milliseconds = await stack.page(path, shows)
                    if number >= 0:
                        times[page, size].append(milliseconds)
    return [
        Figure(
            f"{page}, p95, with {queues:,} queues and {events:,} events",
            percentile(times[page, queues], 95),
            "ms",
            "a tenth of the size",
            percentile(times[page, tenth], 95),
            Target("at most", 1.5, ceiling=100),
            {"p50_ms": percentile(times[page, queues], 50), "tenth_p50_ms": percentile(times[page, tenth], 50)},
        )
        for page, size in times
        if size == queues
    ]
