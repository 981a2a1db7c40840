"""The hosts that the proxy has refused a run."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from domo_engine.models.base import Base, Now
from domo_engine.models.runs import RunRow


class RefusedHostRow(Base):
    __tablename__ = "refused_hosts"

    run_id: Mapped[int] = mapped_column(ForeignKey(RunRow.id), primary_key=True)
    host: Mapped[str] = mapped_column(primary_key=True)
    port: Mapped[int] = mapped_column(primary_key=True)
    address: Mapped[str | None]
    closed: Mapped[bool]
    count: Mapped[int]
    last_at: Mapped[Now] = mapped_column(index=True)
