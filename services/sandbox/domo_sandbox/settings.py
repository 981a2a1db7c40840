"""The sandbox's settings."""

from pathlib import Path

from pydantic import Field

from domo_runtime.settings import ServiceSettings, Settings
from domo_sandbox.cage.landlock import MINIMUM_ABI
from domo_sandbox.cage.network import Network, server_of


class CageSettings(Settings):
    """`domo doctor` reads these too, and names what they take away."""

    landlock_abi: int | None = Field(default=None, ge=MINIMUM_ABI)
    """The latest that the cage uses, to try a project as on an older kernel."""
    private_network: bool = True
    """Off, runs share the machine's network even where each could have its own."""
    internal_network: bool = False
    """The sandbox itself has no way out but egress. Compose says so where it has seen to it."""


class SandboxSettings(CageSettings, ServiceSettings):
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

    def network(self) -> Network:
        """What runs may reach, before their roles and projects add to it."""
        servers = frozenset(map(server_of, (self.door_url, self.egress_url)))
        return Network(servers=servers, closed=frozenset(self.stack_ports))
