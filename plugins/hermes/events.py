"""Hermes's `MessageEvent`, which later versions keep in another module and give more fields."""

import dataclasses
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def message_event(**fields: Any) -> Any:
    """One that may be met with silence and is no command, where Hermes can be told so."""
    module = "gateway.platforms.event" if find_spec("gateway.platforms.event") else "gateway.platforms.base"
    event = import_module(module).MessageEvent
    switches = {"reply_expected", "allow_gateway_control"} & {field.name for field in dataclasses.fields(event)}
    return event(**fields, **dict.fromkeys(switches, False))
