"""What the cage has to work with on this machine."""

import os
from typing import NamedTuple

from domo_sandbox.cage import landlock, seccomp
from domo_sandbox.cage.namespaces import Namespaces
from domo_sandbox.cage.network import Network


class Means(NamedTuple):
    """The service finds them once. A launch that cannot have them fails, and never makes do with less."""

    abi: int
    """Landlock's, or the cap if that is lower."""
    namespaces: Namespaces

    @property
    def private_network(self) -> bool:
        return self.namespaces == Namespaces.NETWORK

    def arguments(self) -> list[str]:
        """The launcher's options for these means."""
        return [f"--abi={self.abi}", f"--namespaces={self.namespaces.name.lower()}"]

    def problem(self) -> str | None:
        """Why no worker can run here, if none can."""
        return landlock.problem(self.abi) or seccomp.problem(os.uname().machine)

    def sockets(self, network: Network | None) -> seccomp.Sockets:
        """Those that a namespace or Landlock holds, and those that the worker cannot do without."""
        unix = self.abi >= landlock.UNIX_ABI
        if network is None:
            return seccomp.Sockets(tcp=False, fast_open=False, udp=False, unix=unix)
        udp = self.private_network or self.abi >= landlock.UDP_ABI or network.needs_dns()
        return seccomp.Sockets(tcp=True, fast_open=self.private_network, udp=udp, unix=unix or network.unix_sockets)
