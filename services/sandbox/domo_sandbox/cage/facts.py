"""What the cage enforces on this machine, and what it does not."""

import os
import subprocess
import sys
from functools import cache

from domo_contracts.orders import Cage, Protection
from domo_sandbox.cage import landlock, namespaces
from domo_sandbox.cage.confinement import has_unlisted_shared_memory
from domo_sandbox.cage.means import Means
from domo_sandbox.cage.namespaces import Namespaces
from domo_sandbox.cage.network import Network
from domo_sandbox.settings import CageSettings

_OWN_NETWORK = "Each run has a network of its own"


@cache
def _namespaces() -> Namespaces:
    """Tried in a process of its own, since one with threads must not fork."""
    return Namespaces[subprocess.check_output((sys.executable, "-I", "-m", namespaces.__name__), text=True).strip()]


def find_means(settings: CageSettings | None = None) -> Means:
    settings = settings or CageSettings()
    abi = min(landlock.abi(), settings.landlock_abi or sys.maxsize)
    return Means(abi, min(_namespaces(), Namespaces.NETWORK if settings.private_network else Namespaces.MOUNT))


def inspect(settings: CageSettings | None = None, network: Network | None = None) -> Cage:
    """`network` is what every run is given."""
    settings = settings or CageSettings()
    return describe(find_means(settings), settings, network or Network(), kernel_abi=landlock.abi())


def describe(means: Means, settings: CageSettings, network: Network, *, kernel_abi: int) -> Cage:
    abi, own, sockets = means.abi, means.private_network, means.sockets(network)

    def fact(name: str, *ways: tuple[bool, str], gap: str, needs: int = 0) -> Protection:
        """The first way that holds is the one that is told."""
        detail = next((how for holds, how in ways if holds), None)
        if needs:
            gap += f" That needs Landlock ABI {needs}; the cage has {abi}."
        return Protection(name=name, enforced=detail is not None, detail=detail or gap)

    why_shared = (
        "A network namespace is refused here. Allow user namespaces, or use a sandbox that Compose puts on its "
        "internal network: the server's own, with the stack's own NATS."
        if settings.private_network
        else "DOMO_PRIVATE_NETWORK is off."
    )
    no_unix = "Seccomp refuses Unix sockets, a worker's own too. A project with `unix_sockets` on can reach"
    protections = [
        fact(
            "files",
            (abi >= landlock.MINIMUM_ABI, "A worker changes only its workspace, and reads only what it is given."),
            gap="Files cannot be protected.",
            needs=landlock.MINIMUM_ABI,
        ),
        fact(
            "hosts",
            (own, f"{_OWN_NETWORK}, from which it reaches other hosts only through egress."),
            (settings.internal_network, "The sandbox is on an internal network, whose only way out is egress."),
            gap="Hosts are not enforced: a worker that ignores the proxy can connect to any address, on the ports "
            f"that are open. {why_shared}",
        ),
        fact(
            "TCP ports",
            (own, f"{_OWN_NETWORK}. Of this machine's ports it reaches the door, egress and its role's."),
            (abi >= landlock.TCP_ABI, "A worker reaches the door, egress, its role's ports and ephemeral ports."),
            gap="A worker can reach every TCP port. The gateway, NATS and PostgreSQL still ask for a credential.",
            needs=landlock.TCP_ABI,
        ),
        fact(
            "UDP ports",
            (own, f"{_OWN_NETWORK}, which no datagram leaves."),
            (abi >= landlock.UDP_ABI, "A worker uses its role's ports, ephemeral ports, and DNS if it has to."),
            (not sockets.udp, "Seccomp refuses UDP sockets."),
            gap="A worker can use every UDP port, since it finds the door or egress by DNS.",
            needs=landlock.UDP_ABI,
        ),
        Protection(
            name="other protocols",
            enforced=not means.problem(),
            detail="Seccomp refuses Multipath TCP, SCTP, vsock, every other kind of socket, and io_uring.",
        ),
        fact(
            "Unix sockets",
            (abi >= landlock.UNIX_ABI, "A worker reaches only the Unix sockets in its workspace."),
            (not sockets.unix, f"{no_unix} all that are open to its user, such as gpg-agent's or Docker's."),
            gap="A worker can reach the Unix sockets open to its user, such as gpg-agent's or Docker's.",
            needs=landlock.UNIX_ABI,
        ),
        fact(
            "abstract sockets",
            (own or abi >= landlock.SCOPES_ABI, "A worker reaches only its own run's abstract Unix sockets."),
            (not sockets.unix, f"{no_unix} every abstract one."),
            gap="A worker can reach any abstract Unix socket.",
            needs=landlock.SCOPES_ABI,
        ),
        fact(
            "signals",
            (abi >= landlock.SCOPES_ABI, "A worker signals only its own run's processes."),
            gap="A worker can signal any process of its user.",
            needs=landlock.SCOPES_ABI,
        ),
        fact(
            "device controls",
            (abi >= landlock.IOCTL_ABI, "A worker sends ioctls only to its own devices."),
            gap="A worker can send ioctls to any device that it can open.",
            needs=landlock.IOCTL_ABI,
        ),
        fact(
            "separate user",
            (
                os.geteuid() == 0,
                "Workers run as `nobody`, so they cannot change the modes of your files or the limits of your "
                "processes.",
            ),
            gap="Workers run as you, so they can change the modes and times of your files (chmod) and the limits of "
            "your processes. Give the stack a user of its own.",
        ),
        fact(
            "private devices",
            (means.namespaces > Namespaces.NONE, "Each run has its own /dev/shm and terminals."),
            gap="Runs share a /dev/shm that none can list, and have no terminals."
            if has_unlisted_shared_memory()
            else "A mount namespace is refused here, so workers have no /dev/shm and no terminals, which process "
            "pools and some test suites need. Allow user namespaces, or CAP_SYS_ADMIN for root.",
        ),
        Protection(
            name="resources",
            enforced=True,
            detail="A run is stopped past its project's limits on memory, processes, disk and output. They are "
            "sampled, so it can overshoot for a second or two. Processor time is not limited.",
        ),
    ]
    if abi < kernel_abi:
        capped = f"DOMO_LANDLOCK_ABI holds the cage to Landlock ABI {abi}, though this kernel has {kernel_abi}."
        protections.insert(0, Protection(name="latest Landlock", enforced=False, detail=capped))
    return Cage(landlock_abi=abi, problem=means.problem(), protections=protections)
