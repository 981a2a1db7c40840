"""Landings."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE TABLE landings (
            queue bigint NOT NULL,
            attempt integer NOT NULL,
            project_id bigint NOT NULL,
            head text NOT NULL,
            stage text NOT NULL,
            recipe text,
            base_commit text,
            candidate text,
            tree text,
            patch text,
            confirmed_tree text,
            check_run bigint,
            unchecked boolean NOT NULL,
            push_begun boolean NOT NULL,
            conflicts text[] NOT NULL,
            reasons text[] NOT NULL,
            obstacle text,
            vault_locked boolean NOT NULL,
            version integer NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            moved_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (queue, attempt),
            CONSTRAINT pushed_only_if_checked_or_confirmed CHECK (
                stage NOT IN ('pushing', 'landed')
                OR push_begun AND candidate IS NOT NULL AND (check_run IS NOT NULL OR confirmed_tree IS NOT NULL)
            )
        );
    """)
