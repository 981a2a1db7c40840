"""What all of a sandbox's orders share: its folder, its cages and its caches."""

import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from domo_contracts.agents import Role
from domo_contracts.orders import Checkout, CheckoutMode, Execute, HandOver, Lease, StepTask
from domo_sandbox.cage.cages import Cages
from domo_sandbox.cage.network import Network
from domo_sandbox.settings import SandboxSettings
from domo_sandbox.workspaces import folders
from domo_sandbox.workspaces.repositories import Caches, Door
from domo_sandbox.workspaces.workspace import Workspace, remove_workspace


class Grounds:
    def __init__(self, settings: SandboxSettings, folder: Path, cages: Cages) -> None:
        self.settings = settings
        self.caches = Caches(folder)
        self.folder = folder
        self.cages = cages
        self.private = (folder, *(path.absolute() for path in settings.private_paths))

    def workspace(self, checkout: Checkout) -> Workspace:
        """The queue's own."""
        return Workspace(self._root(checkout.queue), self.caches.path(checkout), self.cages, self.private, checkout)

    def workspace_for(self, order: Execute) -> Workspace:
        checkout = order.checkout
        if isinstance(order.task, StepTask) and checkout.mode != CheckoutMode.THROWAWAY:
            return self.workspace(checkout)
        root, cache = self.scratch(order.lease), self.caches.path(checkout)
        return Workspace(root, cache, self.cages, self.private, checkout, disposable=True)

    def _root(self, queue: int) -> Path:
        return self.folder / "work" / str(queue)

    def set_aside(self, workspace: Workspace) -> Path:
        """Returns where it lies now, for the operator to look at and to delete."""
        name = f"{workspace.root.name}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        return workspace.root.rename(folders.make_ours(self.folder / "aside") / name)

    def queues(self) -> list[int]:
        """Those that have a workspace here."""
        return sorted(int(root.name) for root in self.folder.glob("work/*") if root.name.isdecimal())

    async def dispose(self, queue: int) -> None:
        await remove_workspace(self._root(queue))

    def free_mb(self) -> int:
        return shutil.disk_usage(self.folder).free // 2**20

    def scratch(self, lease: Lease) -> Path:
        return self.folder / "scratch" / str(lease.run)

    def door(self, order: Execute | HandOver) -> Door:
        return Door.of(self.settings.door_url, order.checkout, order.ticket)

    def network(self, role: Role, model_ports: Iterable[int] = ()) -> Network:
        door = urlsplit(self.settings.door_url)
        connect = {door.port or (443 if door.scheme == "https" else 80), *model_ports}
        return Network(frozenset(connect), frozenset(role.ports), frozenset(self.settings.stack_ports))


@asynccontextmanager
async def cleared(settings: SandboxSettings) -> AsyncIterator[Grounds]:
    """Yields once nothing of an earlier boot is alive."""
    with folders.occupied(settings.sandbox_dir) as folder, closing(Cages(folder)) as cages:
        await cages.end_leftovers()
        await folders.remove(folder / "scratch")
        yield Grounds(settings, folder, cages)
