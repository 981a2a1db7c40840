"""Hundreds of tests start the services anew in one process. This spares them work that a real start does only once."""

import gc
from functools import partial

import pytest

from domo_runtime import database


class CompiledStatements(dict):
    """For every engine of this process. SQLAlchemy's keys begin with the engine's own dialect, and ours are alike."""

    def get(self, key):
        return super().get(key[1:])

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


@pytest.fixture(scope="session", autouse=True)
def thrift():
    gc.freeze()  # All that has been imported lives to the end, so the collector need not walk it again and again.
    gc.set_threshold(20_000)
    sharing = partial(database.create_async_engine, execution_options={"compiled_cache": CompiledStatements()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_async_engine", sharing)
        yield
