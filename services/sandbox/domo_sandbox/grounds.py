"""What all of a sandbox's orders share: its folder, its cages and its caches."""

import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from pathlib import Path

from domo_contracts.orders import Checkout, CheckoutMode, Execute, HandOver, Lease, StepTask
from domo_sandbox.cage.cages import Cages
from domo_sandbox.cage.facts import find_means
from domo_sandbox.cage.network import Network, server_of
from domo_sandbox.resources.watch import Instruments
from domo_sandbox.settings import SandboxSettings
from domo_sandbox.toolchains.caches import Archives, ToolCaches
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.repositories import Caches, Door
from domo_sandbox.workspaces.workspace import Workspace, remove_workspace

_WORKSPACE = r"[0-9]{1,18}(\.[a-z0-9-]+)?"


class Grounds:
    def __init__(self, settings: SandboxSettings, folder: Path, cages: Cages) -> None:
        self.settings = settings
        self.caches = Caches(folder)
        self.archives = Archives(folder)
        self.folder = folder
        self.cages = cages
        self.instruments = Instruments()
        self.private = (folder, *(path.absolute() for path in settings.private_paths))

    def workspace(self, checkout: Checkout) -> Workspace:
        """One that outlasts its runs."""
        return Workspace(self._root(checkout.name), self.caches.path(checkout), self.cages, self.private, checkout)

    def workspace_for(self, order: Execute) -> Workspace:
        checkout = order.checkout
        if isinstance(order.task, StepTask) and checkout.mode != CheckoutMode.THROWAWAY:
            return self.workspace(checkout)
        root, cache = self.scratch(order.lease), self.caches.path(checkout)
        return Workspace(root, cache, self.cages, self.private, checkout, disposable=True)

    def tool_caches(self, order: Execute, workspace: Workspace, notice: Callable[[str], None]) -> ToolCaches:
        folder = self.archives.folder(order.checkout.project_id, order.terms.cache_generation)
        return ToolCaches(workspace, order.terms, folder, self.folder / "scratch", notice)

    def _root(self, name: str) -> Path:
        return self.folder / "work" / name

    def set_aside(self, workspace: Workspace) -> Path:
        """Returns where it lies now, for the operator to look at and to delete."""
        name = f"{workspace.root.name}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        return workspace.root.rename(folders.make_ours(self.folder / "aside") / name)

    def workspaces(self) -> list[str]:
        """The names of those that are here."""
        return sorted(root.name for root in self.folder.glob("work/*") if re.fullmatch(_WORKSPACE, root.name))

    async def dispose(self, name: str) -> None:
        await remove_workspace(self._root(name))

    def free_mb(self) -> int:
        return shutil.disk_usage(self.folder).free // 2**20

    def scratch(self, lease: Lease) -> Path:
        return self.folder / "scratch" / str(lease.run)

    def door(self, order: Execute | HandOver) -> Door:
        return Door.of(self.settings.door_url, order.checkout, order.ticket)

    def network(self, order: Execute, ports: Iterable[int] = (), *, to_door: bool = True) -> Network:
        """`ports` are on this machine's loopback. A run without the door is a blind audit, and gets no Unix sockets."""
        usual, door = self.settings.network(), server_of(self.settings.door_url)
        network = usual._replace(connect=frozenset(ports), shared=frozenset(order.role.ports))
        if to_door:
            return network._replace(unix_sockets=order.terms.unix_sockets)
        network = network._replace(servers=usual.servers - {door})
        # Port rules know no hosts, so a port that the door has in common with another server stays open.
        needed = {port for _, port in network.reachable()}
        return network._replace(closed=network.closed | ({door[1]} - needed))


@asynccontextmanager
async def cleared(settings: SandboxSettings) -> AsyncIterator[Grounds]:
    """Yields once nothing of an earlier boot is alive."""
    with folders.occupied(settings.sandbox_dir) as folder, closing(Cages(folder, find_means(settings))) as cages:
        await cages.end_leftovers()
        await folders.remove(folder / "scratch")
        yield Grounds(settings, folder, cages)
