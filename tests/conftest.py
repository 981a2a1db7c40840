import sys

from domo_runtime import logs

pytest_plugins = ["tests.doubles.hooks", "tests.support.servers", "tests.support.thrift", "tests.support.world"]


def pytest_configure():
    logs.configure("warning", sys.__stderr__)
