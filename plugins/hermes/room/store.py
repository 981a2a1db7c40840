"""What a member must not lose, in one SQLite file. Each method is one transaction, on disk when it returns."""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

NOTICE = "system"
"""The kind of message that is context, and starts no turn."""
LOCAL = "local"
"""The kind of message that comes from the agent's own machine. It has no `seq`."""

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
-- A row is `received`, then `accepted` once the agent has it in its history, then `done`. It stays, without its text,
-- as the ledger's entry. The time is part of the key, since a hub that is restored from a backup uses a `seq` again.
CREATE TABLE IF NOT EXISTS inbox (
    id INTEGER PRIMARY KEY,
    seq INTEGER,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    text TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'received' CHECK (state IN ('received', 'accepted', 'done')),
    UNIQUE (seq, at)
);
CREATE INDEX IF NOT EXISTS unfinished ON inbox (id) WHERE state != 'done';
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, client_id TEXT NOT NULL UNIQUE, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS requests (client_id TEXT PRIMARY KEY);
"""


@dataclass(frozen=True)
class Message:
    seq: int | None
    at: datetime
    kind: str
    name: str
    text: str


@dataclass(frozen=True)
class Entry:
    id: int
    message: Message
    accepted: bool


def storable(text: str) -> str:
    """Without what neither SQLite nor the hub takes: NUL, and halves of surrogate pairs."""
    return text.replace("\0", "").encode(errors="replace").decode()


class Store:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._db = sqlite3.connect(path)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def receive(self, messages: Iterable[Message]) -> bool:
        """Whether any of them is new."""
        rows = [(m.seq, m.at.astimezone(UTC).isoformat(), m.kind, m.name, storable(m.text)) for m in messages]
        insert = "INSERT INTO inbox (seq, at, kind, name, text) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        with self._db:
            return self._db.executemany(insert, rows).rowcount > 0

    def unfinished(self) -> Iterator[Entry]:
        """In the order of their arrival."""
        rows = self._db.execute(
            "SELECT id, seq, at, kind, name, text, state FROM inbox WHERE state != 'done' ORDER BY id"
        )
        for entry, seq, at, kind, name, text, state in rows:
            yield Entry(entry, Message(seq, datetime.fromisoformat(at), kind, name, text), state == "accepted")

    def last_call(self) -> int | None:
        """The newest unfinished entry that calls for a turn."""
        query = "SELECT max(id) FROM inbox WHERE state != 'done' AND kind != ?"
        entry: int | None = self._db.execute(query, (NOTICE,)).fetchone()[0]
        return entry

    def mark(self, entries: Sequence[Entry], *, accepted: bool) -> None:
        rows = [("accepted" if accepted else "received", entry.id) for entry in entries]
        with self._db:
            self._db.executemany("UPDATE inbox SET state = ? WHERE id = ? AND state != 'done'", rows)

    def finish(self, entries: Sequence[Entry], replies: Sequence[str]) -> None:
        """Both or neither, so that a turn is either repeated or answered, and never both."""
        with self._db:
            self._db.executemany("UPDATE inbox SET state = 'done', text = '' WHERE id = ?", [(e.id,) for e in entries])
            rows = [(uuid.uuid4().hex, storable(text)) for text in replies]
            self._db.executemany("INSERT INTO outbox (client_id, text) VALUES (?, ?)", rows)

    def next_reply(self) -> tuple[str, str] | None:
        """The oldest one's `client_id` and text."""
        reply: tuple[str, str] | None = self._db.execute("SELECT client_id, text FROM outbox ORDER BY id").fetchone()
        return reply

    def remove_reply(self, client_id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM outbox WHERE client_id = ?", (client_id,))

    def add_request(self, client_id: str) -> None:
        with self._db:
            self._db.execute("INSERT INTO requests VALUES (?) ON CONFLICT DO NOTHING", (client_id,))

    def requests(self) -> list[str]:
        """Those that the hub may still show to the operator."""
        return [client_id for (client_id,) in self._db.execute("SELECT client_id FROM requests ORDER BY rowid")]

    def remove_request(self, client_id: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM requests WHERE client_id = ?", (client_id,))
