"""Workspaces: where steps run, one at a time, and where the agent's session lives."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from domo_contracts.orders import CheckoutMode, Session
from domo_engine.models.base import Base, Key
from domo_engine.models.configuration import AgentRow, RoleRow, SandboxRow

OWN = ""
"""The name of the workspace that every queue has. Agora's turns add others."""


class WorkspaceRow(Base):
    __tablename__ = "workspaces"
    __table_args__ = (UniqueConstraint("queue_id", "name", name="one_workspace_per_name"),)

    id: Mapped[Key]
    queue_id: Mapped[int] = mapped_column(ForeignKey("queues.id"))
    name: Mapped[str]
    mode: Mapped[CheckoutMode]
    agent_id: Mapped[int | None] = mapped_column(ForeignKey(AgentRow.id))
    role_name: Mapped[str | None] = mapped_column(ForeignKey(RoleRow.name))
    """Both are null for the queue's own, which goes by the queue's."""
    sandbox: Mapped[str | None] = mapped_column(ForeignKey(SandboxRow.name))
    generation: Mapped[int] = mapped_column(default=0)
    unsaved: Mapped[bool] = mapped_column(default=False)
    """It may have commits that the train lacks."""
    session: Mapped[Session | None]
    seen_documents: Mapped[dict[str, int]] = mapped_column(default=dict)
    """The version of each document that the session has been shown."""

    agent: Mapped[AgentRow | None] = relationship(lazy="joined")
    role: Mapped[RoleRow | None] = relationship(lazy="joined")

    @property
    def is_blind(self) -> bool:
        return self.mode == CheckoutMode.EXPORT
