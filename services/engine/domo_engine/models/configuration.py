"""What the operator sets up: projects, agents, roles, settings, sandboxes and cron jobs."""

from datetime import datetime

from sqlalchemy import (
    ARRAY,
    BigInteger,
    CheckConstraint,
    ForeignKey,
    Index,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from domo_contracts.agents import AgentHold, Harness, Lane, Preset, Tool
from domo_contracts.forges import ForgeKind
from domo_contracts.orders import Cage
from domo_contracts.projects import LandingMode, MergeMethod
from domo_contracts.settings import SettingsChange
from domo_engine.models.base import Base, Key, Now


class ProjectRow(Base):
    """Like an agent, a removed project keeps its row for the record, and frees its name."""

    __tablename__ = "projects"
    __table_args__ = (Index("one_project_per_name", "name", unique=True, postgresql_where="removed_at IS NULL"),)

    id: Mapped[Key]
    name: Mapped[str]
    repo: Mapped[str]
    base: Mapped[str]
    credential: Mapped[str | None]
    setup: Mapped[str | None]
    check: Mapped[str | None]
    command_seconds: Mapped[int]
    min_docs: Mapped[list[str]]
    landing: Mapped[LandingMode]
    merge: Mapped[MergeMethod]
    author: Mapped[str | None]
    files: Mapped[dict[str, str]] = mapped_column(default=dict)
    forge: Mapped[ForgeKind]
    forge_url: Mapped[str | None]
    forge_credential: Mapped[str | None]
    forge_app: Mapped[str | None]
    required_checks: Mapped[list[str]]
    no_ci: Mapped[bool]
    checks_seconds: Mapped[int]
    retry_flaky: Mapped[bool]
    protected_paths: Mapped[list[str]]
    batch_size: Mapped[int]
    intake_label: Mapped[str | None]
    audit: Mapped[bool]
    auditors: Mapped[list[str]]
    hosts: Mapped[list[str]]
    read_paths: Mapped[list[str]]
    caches: Mapped[list[str]]
    cache_generation: Mapped[int] = mapped_column(default=0)
    unix_sockets: Mapped[bool]
    memory_mb: Mapped[int]
    processes: Mapped[int]
    disk_mb: Mapped[int]
    output_mb: Mapped[int]
    created_at: Mapped[Now]
    removed_at: Mapped[datetime | None]


class AgentRow(Base):
    __tablename__ = "agents"
    __table_args__ = (Index("one_agent_per_name", "name", unique=True, postgresql_where="removed_at IS NULL"),)

    id: Mapped[Key]
    name: Mapped[str]
    harness: Mapped[Harness]
    preset: Mapped[Preset | None]
    model: Mapped[str | None]
    base_url: Mapped[str | None]
    command: Mapped[list[str] | None]
    secrets: Mapped[dict[str, str]]
    hold: Mapped[AgentHold | None]
    created_at: Mapped[Now]
    removed_at: Mapped[datetime | None]

    project_ids: Mapped[list[int]] = mapped_column(ARRAY(BigInteger), default=list)
    """With the two below, only of a remote agent: what it may see."""
    token_digest: Mapped[bytes | None] = mapped_column(unique=True)
    """None once it is revoked."""
    seen_at: Mapped[datetime | None]


class RoleRow(Base):
    __tablename__ = "roles"

    name: Mapped[str] = mapped_column(primary_key=True)
    lane: Mapped[Lane]
    tools: Mapped[list[str]]
    read_paths: Mapped[list[str]]
    ports: Mapped[list[int]]

    @property
    def writes(self) -> bool:
        return not {Tool.SHELL, Tool.EDIT}.isdisjoint(self.tools)


class Switches(Base):
    __tablename__ = "switches"
    __table_args__ = (CheckConstraint("id = 1", name="one_row_of_switches"),)

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    settings: Mapped[SettingsChange]
    vault_locked: Mapped[bool]
    """Mirrors the vault's events."""


class SandboxRow(Base):
    __tablename__ = "sandboxes"

    name: Mapped[str] = mapped_column(primary_key=True)
    boot: Mapped[str]
    cage: Mapped[Cage]
    joined_at: Mapped[datetime]
    seen_at: Mapped[datetime]
    draining: Mapped[bool] = mapped_column(default=False)
    free_mb: Mapped[int | None]
    removed: Mapped[bool] = mapped_column(default=False)
    """Its row stays for the record of its runs."""


class JobRow(Base):
    """A cron job. Its firings and the proposals to mend it are queues with its `job_id`."""

    __tablename__ = "cron_jobs"
    __table_args__ = (
        Index("one_job_per_name", "project_id", "name", unique=True, postgresql_where="removed_at IS NULL"),
        CheckConstraint("(command IS NULL) <> (prompt IS NULL)", name="job_has_command_or_prompt"),
        CheckConstraint("(prompt IS NULL) = (agent_id IS NULL)", name="prompt_has_agent"),
    )

    id: Mapped[Key]
    project_id: Mapped[int] = mapped_column(ForeignKey(ProjectRow.id))
    name: Mapped[str]
    schedule: Mapped[str]
    timezone: Mapped[str]
    command: Mapped[str | None]
    prompt: Mapped[str | None]
    agent_id: Mapped[int | None] = mapped_column(ForeignKey(AgentRow.id))
    role_name: Mapped[str] = mapped_column(ForeignKey(RoleRow.name))
    document: Mapped[str]
    next_at: Mapped[datetime | None]
    """None while it is disabled."""
    created_at: Mapped[Now]
    removed_at: Mapped[datetime | None]

    project: Mapped[ProjectRow] = relationship(lazy="joined", innerjoin=True)
    role: Mapped[RoleRow] = relationship(lazy="joined", innerjoin=True)
    agent: Mapped[AgentRow | None] = relationship(lazy="joined")

    @property
    def author(self) -> str:
        """How documents and proposals name it. No agent can have such a name."""
        return f"cron:{self.name}"


PRESENT_JOB = (JobRow.removed_at.is_(None), JobRow.project.has(ProjectRow.removed_at.is_(None)))
