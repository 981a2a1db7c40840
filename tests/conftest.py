import gc
import sys

from domo_runtime import logs

pytest_plugins = ["tests.doubles.hooks", "tests.support.servers", "tests.support.world"]


def pytest_configure():
    logs.configure("warning", sys.__stderr__)
    gc.set_threshold(20_000)


def pytest_collection_finish():
    """All that has been imported lives to the end, so the collector need not walk it again in every test."""
    gc.freeze()
