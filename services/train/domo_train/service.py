"""What the train's handlers and loops work with."""

from dataclasses import dataclass
from pathlib import Path

from domo_contracts.errors import NotFound, RepositoryUnusable
from domo_contracts.projects import Project
from domo_contracts.vault import READ_FILES, FileSecrets
from domo_runtime.bus import Bus
from domo_runtime.database import Database
from domo_train.forges.connection import Forges
from domo_train.remotes.connection import Remotes
from domo_train.repositories.store import Repositories


@dataclass(frozen=True)
class Train:
    bus: Bus
    database: Database
    folder: Path
    repositories: Repositories
    remotes: Remotes

    @property
    def forges(self) -> Forges:
        return self.remotes.forges

    async def supplied_files(self, project: Project) -> dict[str, str]:
        """Their paths, each with its text. Raises `VaultLocked` if there are any and they cannot be read yet."""
        if not project.files:
            return {}
        try:
            return (await self.bus.call(READ_FILES, FileSecrets(files=project.files))).files
        except NotFound as error:
            raise RepositoryUnusable(f"A supplied file is missing. {error.detail}") from None
