"""Trying again."""

import pytest

from domo_contracts.errors import NotFound, Unavailable
from domo_runtime.loops import patiently


def failing(*errors):
    left = list(errors)

    async def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


async def test_an_outage_is_waited_out_and_told():
    causes = []

    assert await patiently(failing(Unavailable("Away.")), waiting=lambda cause: causes.append(cause)) == "done"
    assert causes == ["Away."]


async def test_another_error_is_not_repeated():
    with pytest.raises(NotFound):
        await patiently(failing(NotFound("Gone.")))


async def test_the_error_is_raised_once_the_time_is_up():
    with pytest.raises(OSError, match="Down"):
        await patiently(failing(OSError("Down.")), despite=OSError, seconds=-1)
