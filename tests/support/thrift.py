"""Hundreds of tests start the services or `domo` anew in one process. This spares them what a real start does once."""

import base64
import gc
import hashlib
import hmac
from functools import cache, partial

import pytest
import typer.main
from httpx._transports import default as transports

from domo_runtime import database


class CompiledStatements(dict):
    """For every engine of this process. SQLAlchemy's keys begin with the engine's own dialect, and ours are alike."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


def quick_verifier(password):
    """PostgreSQL's SCRAM verifier, with one iteration. The usual 4,096 are a third of the services' start."""
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), b"salt", 1)
    client, server = (hmac.digest(salted, name, "sha256") for name in (b"Client Key", b"Server Key"))
    parts = (base64.b64encode(part).decode() for part in (b"salt", hashlib.sha256(client).digest(), server))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)


@pytest.fixture(scope="session", autouse=True)
def thrift():
    gc.freeze()  # All that has been imported lives to the end, so the collector need not walk it again and again.
    gc.set_threshold(20_000)
    sharing = partial(database.create_async_engine, execution_options={"compiled_cache": CompiledStatements()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_async_engine", sharing)
        patch.setattr(transports, "create_ssl_context", cache(transports.create_ssl_context))
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield
