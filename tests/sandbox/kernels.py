"""The cage as other machines have it."""

import pytest


def _kernel(abi, private_network, *marks):
    name = f"{f'abi-{abi}' if abi else 'this-abi'}-{'own' if private_network else 'shared'}-network"
    return pytest.param((abi, private_network), id=name, marks=marks)


def _each(*kernels):
    return [pytest.mark.parametrize("kernel", kernels, indirect=True), pytest.mark.usefixtures("kernel")]


EVERY_KERNEL = _each(*(_kernel(abi, private) for abi in (None, 6, 4) for private in (True, False)))
EVERY_ABI = _each(_kernel(None, True), _kernel(6, True, pytest.mark.slow), _kernel(4, False, pytest.mark.slow))
"""For tests in which the network plays no part."""
