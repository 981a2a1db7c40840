"""A submodule's repository in the train, and what of it workers are shown."""

import hashlib
from dataclasses import dataclass

from domo_contracts.errors import NotFound
from domo_train.repositories.store import Repositories, Repository

_PUBLISHED = ("refs/heads", "refs/tags")
_PINNED = "refs/pinned"


@dataclass(frozen=True)
class Module:
    key: str
    repo: str
    repository: Repository

    @classmethod
    async def at(cls, repositories: Repositories, project_id: int, repo: str) -> "Module":
        key = hashlib.sha256(repo.encode()).hexdigest()[:20]
        repository = await repositories.of(project_id, submodule=key)
        (repository.folder / "address.new").write_text(repo)
        (repository.folder / "address.new").replace(repository.folder / "address")
        return cls(key, repo, repository)

    @classmethod
    async def with_key(cls, repositories: Repositories, project_id: int, key: str) -> "Module":
        if not key.isalnum() or len(key) > 64 or not repositories.path(project_id, submodule=key).exists():
            raise NotFound("The project has no such submodule.")
        repository = await repositories.of(project_id, submodule=key)
        return cls(key, (repository.folder / "address").read_text(), repository)

    async def shown(self) -> list[str]:
        is_open = (self.repository.folder / "open").exists()
        return list(await self.repository.refs(_PINNED, *(_PUBLISHED if is_open else ())))

    def show_branches(self) -> None:
        """Until then only pinned commits are shown. So naming a private repository is not enough to read it."""
        (self.repository.folder / "open").touch()

    async def is_published(self, commit: str) -> bool:
        """A branch or a tag of the remote reached it, when that was last fetched."""
        if not await self.repository.commit(commit):
            return False
        return bool(await self.repository.git("for-each-ref", "--count=1", f"--contains={commit}", *_PUBLISHED))

    async def is_pinned(self, commit: str) -> bool:
        return await self.repository.commit(f"{_PINNED}/{commit}") is not None

    async def pin(self, commit: str) -> None:
        await self.repository.move(f"{_PINNED}/{commit}", commit)
