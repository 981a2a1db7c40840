"""What a service's process does. It is forked from one that has only imported the code, so a restart is cheap."""

import os
import runpy
import sys

from domo_runtime import fault_points


def serve(name, env, log, points):
    os.setsid()
    os.chdir("/")
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    del sys.argv[1:]
    fault_points.arm_from(points)
    runpy.run_module(f"domo_{name}", run_name="__main__")
