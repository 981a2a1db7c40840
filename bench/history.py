"""Gives a stack a long history: two queues are really made, and the engine's rows of them are copied in SQL."""

import asyncio

import psycopg

from bench.agents import TEXT, add_script
from bench.figures import expect
from bench.stack import PROJECT, Stack

TOPICS = (
    *("basket", "checkout", "invoice", "refund", "coupon", "shipping", "catalogue", "stock", "tax", "review"),
    *("wishlist", "receipt", "currency", "address", "payment", "newsletter", "gallery", "warranty", "export"),
)
PROPOSAL_EVERY = 20
"""The others have landed."""
_STEPS = [f"{TEXT} {what}" for what in ("Reproduce it in a test.", "Mend it.", "Describe the change.")]
_WORK = f"seq 200; date +%s%N >> log.txt; git add log.txt; git commit --quiet --message Log; echo '{TEXT}'"
_SPAN = 100
"""Queue N's steps, runs and so on have the ids of their originals, plus N times this."""

_OF_QUEUE = "JOIN copies ON copies.original = t.queue_id"
_OF_STEP = "JOIN steps s ON s.id = t.step_id JOIN copies ON copies.original = s.queue_id"
_TABLES = {
    "queues": "JOIN copies ON copies.original = t.id",
    **dict.fromkeys(("queue_words", "workspaces", "steps", "runs", "inbox"), _OF_QUEUE),
    **dict.fromkeys(("reports", "reviews"), _OF_STEP),
    "transcript_entries": "JOIN runs r ON r.id = t.run_id JOIN copies ON copies.original = r.queue_id",
}
_CHANGES = {
    "queue_id": "copies.id",
    **{column: f"t.{column} + copies.id * {_SPAN}" for column in ("id", "step_id", "run_id", "workspace_id")},
    "queues.id": "copies.id",
    "queues.position": "copies.id",
    "queues.title": "copies.title",
    "queue_words.words": "t.words || strip(to_tsvector('simple', copies.title))",
}


def ticket(queue: int) -> str:
    """A word that only this queue's title has."""
    return f"ticket{queue:06}"


def title(queue: int) -> str:
    return f"Mend the {TOPICS[queue % len(TOPICS)]} {ticket(queue)}"


async def fill(stack: Stack, queues: int, events: int) -> None:
    await stack.add_project(check="test -s log.txt")
    await add_script(stack, "script", _WORK)
    for name in ("plan", "roadmap", "progress"):
        await stack.operator.send("PUT", f"/projects/{PROJECT}/documents/{name}", text=" ".join([TEXT, *TOPICS] * 10))
    await stack.closed(await stack.start("Mend it", _STEPS), "landed")
    await stack.propose("Mend it", _STEPS)
    await asyncio.to_thread(_multiply, stack.database_url(), queues, events)


def _multiply(url: str, queues: int, events: int) -> None:
    with psycopg.connect(url, options="-c search_path=engine") as database:
        database.execute("CREATE TEMPORARY TABLE copies (id bigint, original bigint, title text)")
        with database.cursor().copy("COPY copies FROM STDIN") as copies:
            for queue in range(3, queues + 1):
                copies.write_row((queue, 1 if queue % PROPOSAL_EVERY else 2, title(queue)))
        for table, join in _TABLES.items():
            columns = [column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description or ()]
            values = ", ".join(_CHANGES.get(f"{table}.{name}") or _CHANGES.get(name, f't."{name}"') for name in columns)
            database.execute(f"INSERT INTO {table} SELECT {values} FROM {table} t {join} ORDER BY copies.id")
            if "id" in columns:
                database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        database.execute("SELECT setval('queue_positions', %s)", [queues])
        _add_events(database, queues, events)
        database.commit()
        database.autocommit = True
        database.execute("VACUUM ANALYZE")  # As autovacuum would have, over the months.
        database.execute("CHECKPOINT")
        counts = database.execute("SELECT (SELECT count(*) FROM queues), (SELECT count(*) FROM events)").fetchone()
        expect(counts == (queues, events), f"there should be {queues} queues and {events} events, not {counts}")


def _add_events(database: psycopg.Connection, queues: int, events: int) -> None:
    """The first queue's, over and over, spread evenly over all. They count as published."""
    [(head,)] = database.execute("SELECT seq FROM cursors WHERE name = 'head' FOR UPDATE")
    database.execute(
        """
        WITH real AS (SELECT *, row_number() OVER (ORDER BY seq) - 1 AS place FROM events WHERE queue = 1)
        INSERT INTO events (seq, source, type, at, queue, request_id, by, data)
        SELECT n, source, type, at, q, request_id, by, jsonb_set(data, '{queue}', to_jsonb(q))
        FROM generate_series(%(head)s::bigint + 1, %(events)s) n
        CROSS JOIN LATERAL (SELECT 1 + (n - 1) * %(queues)s / %(events)s AS q) spread
        JOIN real ON place = n %% (SELECT count(*) FROM real)
        """,
        {"head": head, "events": events, "queues": queues},
    )
    database.execute("UPDATE cursors SET seq = %s WHERE name IN ('head', 'relayed')", [events])
