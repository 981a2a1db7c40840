"""The sandbox's settings."""

from pathlib import Path

from domo_runtime.settings import ServiceSettings


class SandboxSettings(ServiceSettings):
    sandbox_name: str = "local"
    sandbox_dir: Path
    """Holds the workspaces and the caches."""
    door_url: str
    """The door as the sandbox and its workers reach it."""
    egress_url: str
    """Egress, likewise."""
    stack_ports: tuple[int, ...] = ()
    """The stack's own ports, which no worker may reach."""
    private_paths: tuple[Path, ...] = ()
    """The stack's own files, which no worker may read, whatever its role says."""
