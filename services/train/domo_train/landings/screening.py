"""What must not land, whatever the check says. It is asked of every candidate, before the check."""

from domo_contracts.landings import LandingRequest
from domo_contracts.values import clipped
from domo_runtime import lfs
from domo_runtime.redaction import Redactor
from domo_runtime.supplied import secrets_in
from domo_train.repositories.leaks import leaks
from domo_train.repositories.store import Repository
from domo_train.service import Train
from domo_train.submodules.fetching import Fetcher

_NAMED = 20
_REASON_CHARS = 1000


def without_secrets(request: LandingRequest, texts: dict[str, str]) -> LandingRequest:
    """The title and the briefs may become a commit's message."""
    redact = Redactor(secret for text in texts.values() for secret in secrets_in(text))
    return request.model_copy(update={"title": redact(request.title), "briefs": list(map(redact, request.briefs))})


async def objections(
    train: Train, repository: Repository, request: LandingRequest, base_commit: str, commit: str, texts: dict[str, str]
) -> list[str]:
    """For the agent to mend. `texts` are those of the supplied files."""
    project = request.project
    reasons = await leaks(repository, project.base, request.head, request.queue, texts, texts) if texts else []
    reasons += (await Fetcher(train, project, repository, base_commit).objections(commit))[:_NAMED]
    reasons += (await _lacking_large_files(train, repository, request, base_commit, commit))[:_NAMED]
    return [clipped(reason, _REASON_CHARS) for reason in reasons]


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
