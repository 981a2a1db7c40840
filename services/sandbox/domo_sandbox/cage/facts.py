"""What the cage enforces on this machine, and what it does not."""

import os
import subprocess
import sys
from pathlib import Path

from domo_contracts.orders import Cage, Protection
from domo_sandbox.cage import devices, landlock

_MPTCP = Path("/proc/sys/net/mptcp/enabled")

_BY_ABI = (
    (
        "files",
        landlock.MINIMUM_ABI,
        "A worker changes only its workspace, and reads only that, the system and its role's paths.",
        "Files cannot be protected.",
    ),
    (
        "TCP ports",
        landlock.TCP_ABI,
        "A worker reaches the door, the model, 443, DNS, its role's ports and ephemeral ports, but not the stack's.",
        "A worker can reach every TCP port. The gateway, NATS and PostgreSQL still ask for a credential.",
    ),
    ("UDP ports", landlock.UDP_ABI, "The same ports are open for UDP as for TCP.", "A worker can use every UDP port."),
    (
        "device controls",
        landlock.IOCTL_ABI,
        "A worker sends ioctls only to its own devices.",
        "A worker can send ioctls to any device that it can open.",
    ),
    (
        "signals",
        landlock.SCOPES_ABI,
        "A worker signals only its own run's processes.",
        "A worker can signal any process of its user.",
    ),
    (
        "abstract sockets",
        landlock.SCOPES_ABI,
        "A worker reaches only its own run's abstract Unix sockets.",
        "A worker can reach any abstract Unix socket.",
    ),
    (
        "Unix sockets",
        landlock.UNIX_ABI,
        "A worker reaches only the Unix sockets in its workspace.",
        "A worker can reach the Unix sockets open to its user, such as gpg-agent's, ssh-agent's or Docker's.",
    ),
)


def inspect() -> Cage:
    """Starts one short process."""
    probe = subprocess.run((sys.executable, "-I", "-m", devices.__name__), capture_output=True, check=False)
    return describe(
        landlock.abi(),
        root=os.geteuid() == 0,
        mptcp=_MPTCP.exists() and _MPTCP.read_text().strip() != "0",
        namespaces=probe.returncode == 0,
    )


def describe(abi: int, *, root: bool, mptcp: bool, namespaces: bool) -> Cage:
    def either(name: str, enforced: bool, yes: str, no: str) -> Protection:
        return Protection(name=name, enforced=enforced, detail=yes if enforced else no)

    protections = [
        *(
            either(name, abi >= needed, yes, f"{no} That needs Landlock ABI {needed}; this kernel has {abi}.")
            for name, needed, yes, no in _BY_ABI
        ),
        Protection(
            name="hosts", enforced=False, detail="Hosts are not enforced: an open port is open on every address."
        ),
        either(
            "multipath TCP",
            not mptcp,
            "Multipath TCP, which port rules do not cover, is off.",
            "Port rules do not cover Multipath TCP. Turn it off with `sysctl net.mptcp.enabled=0`.",
        ),
        either(
            "separate user",
            root,
            "Workers run as `nobody`, so they cannot change the modes of your files or the limits of your processes.",
            "Workers run as you, so they can change the modes and times of your files (chmod) and the limits of your "
            "processes. Give the stack a user of its own.",
        ),
        either(
            "private devices",
            namespaces,
            "Each run has its own /dev/shm and terminals.",
            "A mount namespace is refused here, so workers have no /dev/shm and no terminals, which process pools and "
            "some test suites need. Allow user namespaces, or CAP_SYS_ADMIN for root.",
        ),
        Protection(
            name="resources",
            enforced=True,
            detail="A run is stopped past its project's limits on memory, processes, disk and output. They are "
            "sampled, so it can overshoot for a second or two. Processor time is not limited.",
        ),
    ]
    return Cage(landlock_abi=abi, problem=landlock.problem(abi), protections=protections)
