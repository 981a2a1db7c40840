"""What the tables share: their metadata, and how Python's types are stored."""

import enum
from datetime import datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    DateTime,
    Enum,
    Identity,
    Integer,
    MetaData,
    Text,
    func,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, mapped_column

from domo_contracts.agents import AgentHold
from domo_contracts.assignments import Delivery
from domo_contracts.budgets import Budget
from domo_contracts.landings import LandingStatus, Waived
from domo_contracts.orders import Cage, Reading, Session
from domo_contracts.settings import SettingsChange
from domo_contracts.turns import Setback
from domo_runtime.tables import NAMING, Stored

Key = Annotated[int, mapped_column(Identity(), primary_key=True)]


Now = Annotated[datetime, mapped_column(server_default=func.now())]


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention=NAMING)
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger,
        str: Text,
        datetime: DateTime(timezone=True),
        list[str]: ARRAY(Text),
        list[int]: ARRAY(Integer),
        dict[str, str]: JSONB,
        dict[str, int]: JSONB,
        enum.Enum: Enum(enum.Enum, native_enum=False, length=32, values_callable=lambda kind: [m.value for m in kind]),
        **{
            model: Stored(model)
            for model in (
                AgentHold,
                Budget,
                Cage,
                Delivery,
                LandingStatus,
                Reading,
                Session,
                Setback,
                SettingsChange,
                Waived,
            )
        },
    }
