"""Structured logs on standard error: JSON lines, or columns on a terminal. Each line carries its request's id."""

import logging
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from domo_runtime.redaction import Redactor

_redactor = Redactor()


def conceal(*values: str) -> None:
    """Keep these out of this process's log from now on. Whoever receives a secret calls this first."""
    _redactor.add(*values)


def current_request_id() -> str | None:
    return structlog.contextvars.get_contextvars().get("request_id")


@contextmanager
def request_context(request_id: str | None = None) -> Iterator[str]:
    """Logs, calls and events inside carry this id, or a new one."""
    request_id = request_id or secrets.token_hex(8)
    with structlog.contextvars.bound_contextvars(request_id=request_id):
        yield request_id


def configure(level: str = "info", stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    render: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if stream.isatty()
        else structlog.processors.JSONRenderer()
    )

    def render_redacted(logger: WrappedLogger, method: str, event: EventDict) -> str:
        return _redactor(str(render(logger, method, event)))

    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *enrich, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=enrich,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render_redacted],
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    for library in ("alembic", "httpx", "uvicorn"):
        logging.getLogger(library).setLevel(logging.WARNING)
