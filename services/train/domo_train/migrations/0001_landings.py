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
            protected text[] NOT NULL,
            head_tree text,
            confirmed_tree text,
            audited_tree text,
            check_run bigint,
            unchecked boolean NOT NULL,
            retried boolean NOT NULL,
            batch bigint[] NOT NULL,
            suspect boolean NOT NULL,
            offered text[] NOT NULL,
            pull jsonb,
            dropped_pull bigint,
            described boolean NOT NULL,
            checks jsonb NOT NULL,
            deadline timestamptz,
            rerun bigint[] NOT NULL,
            log text NOT NULL,
            unapproved text,
            halted_at integer,
            limited_until timestamptz,
            push_begun boolean NOT NULL,
            landed_commit text,
            by_hand boolean NOT NULL,
            conflicts text[] NOT NULL,
            reasons text[] NOT NULL,
            obstacle text,
            vault_locked boolean NOT NULL,
            version integer NOT NULL,
            unswept boolean NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(),
            moved_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (queue, attempt),
            CONSTRAINT pushed_only_if_checked_or_confirmed CHECK (
                stage NOT IN ('pushing', 'landed') OR by_hand OR push_begun AND candidate IS NOT NULL
                AND (check_run IS NOT NULL OR checks <> '[]' OR confirmed_tree IS NOT NULL)
            ),
            CONSTRAINT landed_has_commit CHECK ((stage = 'landed') = (landed_commit IS NOT NULL))
        );
        CREATE INDEX landings_to_sweep ON landings (queue) WHERE unswept;
        CREATE INDEX landings_by_commit ON landings (landed_commit);
    """)
