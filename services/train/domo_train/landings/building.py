"""Builds and screens a landing's candidate, and says what becomes of the landing."""

from dataclasses import replace

from domo_contracts.landings import LandingRequest, Stage
from domo_train.landings import candidates, screening
from domo_train.landings.records import Landing
from domo_train.repositories import contents
from domo_train.repositories.store import Repository
from domo_train.service import Train


async def built_on(
    train: Train, repository: Repository, request: LandingRequest, landing: Landing, base_commit: str
) -> Landing:
    """Queued with a candidate, or at a final stage. Nothing is stored."""
    secrets = await screening.Secrets.of(train, request.project)
    built = await candidates.build(repository, secrets.out_of(request), base_commit, retried=landing.retried)
    bare = replace(landing.without_candidate(), base_commit=base_commit, recipe=candidates.recipe(request))
    if built is None:
        return bare.at(Stage.EMPTY)
    if isinstance(built, candidates.Conflict):
        return replace(bare.at(Stage.CONFLICT), conflicts=built.files)
    if reasons := await screening.objections(train, repository, request, base_commit, built.commit, secrets):
        return replace(bare.at(Stage.REFUSED), reasons=tuple(reasons))

    head_tree = None
    if (request.head_audited or request.head_confirmed) and await candidates.keeps_the_patch(
        repository, request, built
    ):
        head_tree = await repository.tree(request.head)
    elif request.head_audited:
        return bare.at(Stage.ALTERED)
    return replace(
        bare,
        candidate=built.commit,
        tree=built.tree,
        patch=built.patch,
        protected=await contents.protected(repository, base_commit, built.commit, request.project.protected_paths),
        head_tree=head_tree,
        audited_tree=head_tree if request.head_audited else None,
    )
