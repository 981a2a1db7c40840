"""Events, cursors and idempotency keys."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE events (
            seq bigint PRIMARY KEY,
            source text NOT NULL,
            type text NOT NULL,
            at timestamptz NOT NULL,
            queue bigint,
            request_id text,
            by text,
            data jsonb NOT NULL
        );
        CREATE INDEX ON events (queue, seq);

        CREATE TABLE cursors (name text PRIMARY KEY, seq bigint NOT NULL);

        CREATE TABLE commands (
            key text PRIMARY KEY,
            fingerprint bytea NOT NULL,
            reply text NOT NULL,
            at timestamptz NOT NULL DEFAULT now()
        );
        CREATE INDEX ON commands (at);
    """)
