"""The key's parameters, secrets, log-ins, tokens and attempts."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE locks (
            id integer PRIMARY KEY CONSTRAINT one_lock CHECK (id = 1),
            salt bytea NOT NULL,
            passes integer NOT NULL,
            memory_kib integer NOT NULL,
            lanes integer NOT NULL,
            proof bytea NOT NULL,
            backup_key bytea NOT NULL
        );

        CREATE TABLE setup_codes (digest bytea PRIMARY KEY);

        CREATE TABLE secrets (
            name text PRIMARY KEY,
            sealed bytea NOT NULL,
            updated_at timestamptz NOT NULL DEFAULT now()
        );

        CREATE TABLE reservations (
            name text PRIMARY KEY,
            use text NOT NULL CONSTRAINT known_use CHECK (use IN ('repository', 'agent', 'file'))
        );

        CREATE TABLE log_ins (
            secret text PRIMARY KEY REFERENCES secrets ON DELETE CASCADE,
            id bigint NOT NULL UNIQUE,
            sealed bytea NOT NULL,
            account text,
            plan text,
            unanswered boolean NOT NULL DEFAULT false,
            refused text
        );

        CREATE TABLE device_log_ins (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            agent text NOT NULL UNIQUE,
            digest bytea NOT NULL,
            state text NOT NULL DEFAULT 'starting' CONSTRAINT known_state
                CHECK (state IN ('starting', 'waiting', 'done', 'refused', 'expired', 'failed')),
            link text,
            code text,
            detail text,
            expires_at timestamptz NOT NULL,
            heard_at timestamptz NOT NULL DEFAULT now()
        );

        CREATE TABLE tokens (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            digest bytea NOT NULL UNIQUE,
            kind text NOT NULL CONSTRAINT known_kind CHECK (kind IN ('session', 'api')),
            label text NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            used_at timestamptz NOT NULL DEFAULT now()
        );

        CREATE TABLE attempts (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            address text NOT NULL,
            at timestamptz NOT NULL DEFAULT now()
        );
    """)
