import sys

from domo_runtime import logs

pytest_plugins = ["tests.doubles.hooks", *(f"tests.support.{name}" for name in ("logs", "servers", "thrift", "world"))]


def pytest_configure():
    logs.configure("warning", sys.__stderr__)
