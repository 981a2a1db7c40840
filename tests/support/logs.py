"""Reading this process's log."""

import io
import logging

import pytest
import structlog

from domo_runtime import logs


@pytest.fixture
def log():
    """Everything that this process logs, down to `debug`."""
    stream, top, configured = io.StringIO(), logging.getLogger(), structlog.get_config()
    handlers, level = top.handlers[:], top.level
    logs.configure("debug", stream)
    yield stream
    top.handlers[:] = handlers
    top.setLevel(level)
    structlog.configure(**configured)
