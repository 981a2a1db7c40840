"""Agora's tables."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE pipelines (
            queue bigint PRIMARY KEY,
            project text NOT NULL,
            closed boolean NOT NULL,
            facts jsonb NOT NULL,
            record jsonb NOT NULL,
            summary jsonb NOT NULL,
            scoreboard jsonb NOT NULL
        );
        CREATE INDEX pipelines_not_closed ON pipelines (queue) WHERE NOT closed;

        CREATE TABLE turns (
            queue bigint NOT NULL REFERENCES pipelines,
            key text NOT NULL,
            taken jsonb NOT NULL,
            PRIMARY KEY (queue, key)
        );

        CREATE TABLE decisions (
            queue bigint NOT NULL REFERENCES pipelines,
            number integer NOT NULL,
            round integer NOT NULL,
            question text NOT NULL,
            action text NOT NULL,
            tree text,
            findings text[] NOT NULL,
            agent text,
            reason text,
            at timestamptz NOT NULL,
            PRIMARY KEY (queue, number),
            CONSTRAINT bound_to_a_tree CHECK (action NOT IN ('merge', 'override', 'fix', 'pick') OR tree IS NOT NULL),
            CONSTRAINT an_override_has_a_reason CHECK (action <> 'override' OR reason IS NOT NULL)
        );
    """)
