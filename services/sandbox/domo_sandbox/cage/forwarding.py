"""The only ways out of a run's own network.

The worker opens a listening socket inside for each server that it may reach, and gives them to its supervisor before it
is confined. A socket stays in the network where it was made. So the supervisor, which is outside, accepts on these and
connects to the real servers. Nothing that the worker sends has a say in where that is.
"""

import resource
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from domo_sandbox.cage import namespaces
from domo_sandbox.cage.network import Server

MOST_CONNECTIONS = 384
"""At a time; more wait. It is above the proxy's limit, so that downloads leave room for the door and the model."""

_CHUNK_BYTES = 2**16
_CONNECT_SECONDS = 30
_BACKLOG = 4096
_IP_FREEBIND = 15
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Forwarding:
    """Made before the fork. Then the worker calls `listen`, and the supervisor `serve`."""

    def __init__(self, servers: Sequence[Server]) -> None:
        self._servers = servers
        self._inside, self._outside = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._room = threading.Semaphore(MOST_CONNECTIONS)

    def listen(self) -> None:
        """In the run's own network."""
        self._outside.close()
        here = namespaces.adopt(host for host, _ in self._servers)
        with self._inside:
            for number, (host, port) in enumerate(self._servers):
                if host != "localhost":
                    self._hand_out(number, here[host], port)
            for number, (host, port) in enumerate(self._servers):
                for address in ("127.0.0.1", "::1") if host == "localhost" else ():
                    with suppress(OSError):  # It was named by its address too, or the kernel has no IPv6.
                        self._hand_out(number, address, port)

    def _hand_out(self, number: int, address: str, port: int) -> None:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as listener:
            listener.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)  # A new IPv6 address is not usable at once.
            listener.bind((address, port))
            listener.listen(_BACKLOG)
            socket.send_fds(self._inside, [b"%d" % number], [listener.fileno()])

    def serve(self) -> None:
        """Returns at once. Its threads end with the process."""
        self._inside.close()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        _start(self._collect)

    def _collect(self) -> None:
        with self._outside:
            while (sent := socket.recv_fds(self._outside, 16, 1))[0]:
                _start(self._accept, socket.socket(fileno=sent[1][0]), self._servers[int(sent[0])])

    def _accept(self, listener: socket.socket, server: Server) -> None:
        while True:
            try:
                client = listener.accept()[0]
                self._room.acquire()
                _start(self._carry, client, server)
            except (OSError, RuntimeError):
                # Out of descriptors or threads. A refusal tells the worker more than a wait without end.
                listener.close()
                return

    def _carry(self, client: socket.socket, server: Server) -> None:
        try:
            with socket.create_connection(server, _CONNECT_SECONDS) as far:
                far.settimeout(None)
                for end in (client, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                back = _start(_pour, far, client)
                _pour(client, far)
                back.join()
        except (OSError, RuntimeError):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        finally:
            client.close()
            self._room.release()


def is_served(port: int) -> bool:
    """Whether something listens on this port of the machine's loopback."""
    try:
        socket.create_connection(("localhost", port), timeout=1).close()
    except OSError:
        return False
    return True


def _pour(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(_CHUNK_BYTES):
            sink.sendall(chunk, socket.MSG_NOSIGNAL)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        # The other direction delivers what it has received already, and then ends too.
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RD)


def _start(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread
