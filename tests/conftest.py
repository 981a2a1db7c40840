import sys

import pytest

from domo_runtime import logs

pytest_plugins = ["tests.doubles.hooks", *(f"tests.support.{name}" for name in ("logs", "thrift", "servers", "world"))]


def pytest_configure():
    logs.configure("warning", sys.__stderr__)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
    items.sort(key=lambda item: not item.get_closest_marker("images"))  # The longest by far begins first.
