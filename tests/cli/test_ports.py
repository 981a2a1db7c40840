"""A port is the stack's from the moment that it is chosen."""

import socket
import subprocess
import sys

import pytest

from domo_cli.stack.ports import free_port

CHOOSES_AMONG = """
import sys
from domo_cli.stack import ports

offers = map(int, sys.argv[1:])
ports.random.SystemRandom.choice = lambda *_: next(offers)
print(ports.free_port())
"""


def test_another_process_is_not_given_a_chosen_port_before_its_server_starts_or_after_it_stops():
    first, stopped = free_port(2), free_port()
    with socket.create_server(("127.0.0.1", stopped)):
        socket.create_connection(("127.0.0.1", stopped)).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", stopped))

    offers = map(str, (first, first + 1, stopped, 0))  # Any process can bind the last.
    assert subprocess.check_output((sys.executable, "-c", CHOOSES_AMONG, *offers), text=True) == "0\n"
