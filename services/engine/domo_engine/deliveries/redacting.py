"""Takes an agent's secrets out of what it sends. From the record they would reach pages, prompts and commits."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from domo_contracts.calls import Request
from domo_contracts.errors import InvalidInput, VaultLocked
from domo_contracts.vault import REDACT, Redaction
from domo_engine.deliveries.callers import Caller
from domo_engine.service import Engine
from domo_runtime.redaction import MARK, Redactor

_PROSE = frozenset({"brief", "report", "documents", "next_steps", "text", "title", "steps"})
_FOR_EGRESS = re.compile(r"domo_(proxy|model)_[\w-]{43}", re.ASCII)
"""A run's password and its stand-in are known by their shape, since only their digests are stored."""


async def redacted(engine: Engine, caller: Caller, body: Request) -> Request:
    """Call it before the handler's first statement."""
    secrets = [*caller.agent.secrets.values(), *(caller.queue.project.files.values() if caller.queue else ())]
    fields = body.model_dump(exclude_unset=True)
    prose = {name: value for name, value in fields.items() if name in _PROSE}
    texts: list[str] = []
    _each_text(prose, texts.append)
    texts = [_FOR_EGRESS.sub(MARK, text) for text in map(Redactor([caller.token]), texts)]
    if secrets:
        # An agent's token works while the vault is locked. Its secrets cannot be recognised then.
        with suppress(VaultLocked):
            texts = (await engine.bus.call(REDACT, Redaction(names=secrets, texts=texts))).texts
    cleaned = iter(texts)
    try:
        return body.model_validate(fields | _each_text(prose, lambda _: next(cleaned)))
    except ValidationError as error:  # The mark is longer than a short secret.
        raise InvalidInput.describing(error.errors()) from None


def _each_text(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
