"""What must not land, whatever the check says. It is asked of every candidate, before it is checked or pushed."""

from dataclasses import dataclass

from domo_contracts.landings import LandingRequest
from domo_contracts.projects import Project
from domo_contracts.values import Nothing, clipped
from domo_contracts.vault import LIST_FINGERPRINTS, Fingerprint
from domo_runtime import lfs
from domo_runtime.fingerprints import redacted
from domo_runtime.redaction import Redactor
from domo_runtime.supplied import secrets_in
from domo_train.repositories import contents
from domo_train.repositories.leaks import leaks
from domo_train.repositories.store import Repository
from domo_train.service import Train
from domo_train.submodules.fetching import Fetcher

_NAMED = 20
_REASON_CHARS = 1000


@dataclass(frozen=True)
class Secrets:
    texts: dict[str, str]
    """Of the project's supplied files."""
    vaulted: list[Fingerprint]

    @staticmethod
    async def of(train: Train, project: Project) -> "Secrets":
        """Raises `VaultLocked` if there are any and they cannot be read yet."""
        return Secrets(await train.supplied_files(project), (await train.bus.call(LIST_FINGERPRINTS, Nothing())).items)

    def redact(self, text: str) -> str:
        supplied = Redactor(secret for file in self.texts.values() for secret in secrets_in(file))
        return redacted(supplied(text), self.vaulted)

    def out_of(self, request: LandingRequest) -> LandingRequest:
        """The title and the briefs may become a commit's message, or a pull request's."""
        briefs = list(map(self.redact, request.briefs))
        return request.model_copy(update={"title": self.redact(request.title), "briefs": briefs})

    async def leaked_by(self, repository: Repository, request: LandingRequest, commit: str) -> list[str]:
        """Reasons for the agent, if the commits up to that one hold any."""
        if not (self.texts or self.vaulted):
            return []
        base, texts = request.project.base, self.texts
        return self.storable(await leaks(repository, base, commit, request.queue, texts, texts, self.vaulted))

    def storable(self, reasons: list[str]) -> list[str]:
        return [clipped(redacted(reason, self.vaulted), _REASON_CHARS) for reason in reasons]


async def objections(
    train: Train, repository: Repository, request: LandingRequest, base_commit: str, commit: str, secrets: Secrets
) -> list[str]:
    """For the agent to mend."""
    leaked = await secrets.leaked_by(repository, request, request.head)
    reasons = (await contents.conflict_markers(repository, base_commit, commit))[:_NAMED]
    reasons += (await contents.excesses(repository, base_commit, commit))[:_NAMED]
    reasons += (await Fetcher(train, request.project, repository, base_commit).objections(commit))[:_NAMED]
    reasons += (await _lacking_large_files(train, repository, request, base_commit, commit))[:_NAMED]
    return leaked + secrets.storable(reasons)


async def _lacking_large_files(
    train: Train, repository: Repository, request: LandingRequest, base_commit: str, commit: str
) -> list[str]:
    if not await lfs.is_used(repository.git, commit):
        return []
    pointers = await lfs.pointers(repository.git, commit, f"^{base_commit}")
    unsent = [pointer for pointer in pointers if not repository.large_files_of(request.queue).has(pointer)]
    await train.remotes.obtain_large_files(request.project, repository, unsent)
    return [
        f"`{pointers[pointer]}` is a Git LFS pointer to a file that neither you nor the remote has sent "
        f"({pointer.oid[:12]}). Add the file again with git-lfs installed, or rewrite the commit that added it."
        for pointer in unsent
        if not repository.large_files.has(pointer)
    ]
