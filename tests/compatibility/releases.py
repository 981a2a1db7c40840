"""What each release offered and stored, as `make release` recorded it. A recorded file is never written again."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "releases"

each_release = pytest.mark.parametrize("release", sorted(FOLDER.glob("*")), ids=lambda folder: folder.name)


def read(file):
    return json.loads(file.read_text(encoding="utf-8"))


def losses(old, new, free=(), place=""):
    """Where `new` no longer says what `old` said. It may have more keys, and those in `free` may have other values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{place}/{key} is gone"
            elif key not in free:
                yield from losses(value, new[key], free, f"{place}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, now) in enumerate(zip(old, new, strict=True)):
            yield from losses(before, now, free, f"{place}/{index}")
    elif old != new:
        yield f"{place} was {old!r}, and is {new!r}"
