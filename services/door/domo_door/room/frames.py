"""Frames as text, and back."""

import json
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from domo_contracts import limits
from domo_contracts.errors import DomoError, InvalidInput, TooLarge
from domo_contracts.room_socket import AckFrame, RequestFrame, SendFrame, SettleFrame, StatusFrame
from domo_contracts.values import Model, storable

_TYPES: dict[str, type[Model]] = {
    "ack": AckFrame,
    "send": SendFrame,
    "status": StatusFrame,
    "request": RequestFrame,
    "settle": SettleFrame,
}


def frame(kind: str, /, **fields: object) -> str:
    return to_json({"type": kind, **fields}).decode()


def error_frame(error: DomoError, client_id: object = None) -> str:
    named = isinstance(client_id, str) and len(client_id) <= limits.CLIENT_ID_CHARS and storable(client_id) == client_id
    about = {"client_id": client_id} if named else {}
    return frame("error", code=error.code, **about, detail=error.detail, **error.members)


def fields_of(data: bytes) -> dict[str, Any]:
    if len(data) > limits.FRAME_BYTES:
        raise TooLarge(f"A frame may have {limits.FRAME_BYTES // 2**20} MiB. This one was not read.")
    try:
        # Pydantic's parser would refuse a whole frame for half a surrogate pair, and its `client_id` with it.
        fields = json.loads(data.decode())
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The frame is not JSON in UTF-8: {error}.") from None
    if not (isinstance(fields, dict) and isinstance(fields.get("type"), str)):
        raise InvalidInput("A frame must be a JSON object with a `type`.")
    return fields


def parsed(fields: dict[str, Any]) -> Model | None:
    """None for a type that this version does not know."""
    if (model := _TYPES.get(fields["type"])) is None:
        return None
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        faults = error.errors()
    if any(fault["loc"] == ("text",) and fault["type"] == "string_too_long" for fault in faults):
        raise TooLarge(f"text: It may have {limits.TEXT_CHARS:,} characters. Send it in parts.")
    raise InvalidInput.describing(faults)
