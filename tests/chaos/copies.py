"""A copy of the project with a Python of its own, in which a guard can be removed."""

import shutil
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SOURCES = ("cli", "libs", "services")


def copy_project(folder):
    """Returns its `python`, which imports the copy even with `-I`, and this environment's libraries."""
    for name in (*_SOURCES, "tests"):
        shutil.copytree(ROOT / name, folder / name)
    venv.create(folder / ".venv", symlinks=True)
    packages = [folder / "cli", *folder.glob("libs/*"), *folder.glob("services/*"), sysconfig.get_path("purelib")]
    (site,) = folder.glob(".venv/lib/python*/site-packages")
    (site / "copy.pth").write_text("".join(f"{path}\n" for path in packages))
    return folder / ".venv/bin/python"
