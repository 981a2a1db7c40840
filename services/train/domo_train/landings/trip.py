"""Takes one landing as far as it can go now, by making the moves that `decisions` names.

Each change is stored before it is reported, and reported until the engine lists it, so the train may die between any
two lines. The one exception is `PUSHING`, which the engine must allow before it is stored, and which is stored before
the push.
"""

from contextlib import suppress
from dataclasses import replace

import structlog

from domo_contracts.errors import Forbidden, LeaseLost, RepositoryUnusable, Unavailable, VaultLocked, WrongState
from domo_contracts.landings import (
    LIST_LANDING_REQUESTS,
    REPORT_LANDING,
    REQUEST_CHECK,
    CheckRequest,
    LandingReport,
    LandingRequest,
    LandingStatus,
    Stage,
)
from domo_contracts.repositories import candidate_ref
from domo_contracts.values import Nothing
from domo_runtime.git import GitFailed
from domo_runtime.logs import current_request_id
from domo_train.landings import candidates, records, screening
from domo_train.landings.decisions import Move, Seen, is_confirmed, next_move
from domo_train.landings.leadership import Leadership
from domo_train.landings.records import Landing
from domo_train.remotes.connection import OutcomeUnknown
from domo_train.remotes.failures import quoting
from domo_train.repositories.store import Repository
from domo_train.service import Train

log = structlog.get_logger(__name__)


class Trip:
    def __init__(
        self, train: Train, leadership: Leadership, repository: Repository, request: LandingRequest, landing: Landing
    ) -> None:
        self.landing = landing
        self._train = train
        self._leadership = leadership
        self._repository = repository
        self._request = request
        self._heard = request.status
        self._announced = landing
        self._seen = Seen(turn=False, recipe=candidates.recipe(request))
        self._in_doubt = landing.stage is Stage.PUSHING
        """A push may have moved the base, or may yet."""

    async def go(self, *, turn: bool) -> bool:
        """Whether it ran into an obstacle. Raises `LeaseLost` if the attempt is over, or is another train's."""
        self._seen = replace(self._seen, turn=turn)
        try:
            while (move := next_move(self.landing, self._request, self._seen)) is not Move.WAIT:
                await self._make(move)
        except VaultLocked:
            await self._obstruct("The vault is locked, and the landing needs a secret from it. Log in.", locked=True)
        except (RepositoryUnusable, Forbidden) as error:
            await self._obstruct(error.detail)
        except OutcomeUnknown as error:
            await self._obstruct(f"It is not known whether the push went through. {error}")
        except (GitFailed, OSError) as error:
            await self._obstruct(quoting("The train cannot work in its repository. Check its disk.", str(error)))
        except (LeaseLost, Unavailable):
            raise
        except Exception:
            log.exception("landing failed", queue=self.landing.queue)
            await self._obstruct(f"The train failed, and will try again.\nIts log has request {current_request_id()}.")
        else:
            return False
        return True

    async def forget_obstacle(self) -> None:
        """For when the operator has acted on it: it is not shown again unless it is met again."""
        await self._store(self.landing.at(self.landing.stage))

    async def report(self) -> None:
        with suppress(WrongState):  # A push in doubt, of a queue that is paused. The engine has heard `PUSHING` before.
            await self._tell(self.landing.status)

    async def _make(self, move: Move) -> None:
        landing = self.landing
        match move:
            case Move.STAND_ASIDE:
                await self._store(landing.at(Stage.QUEUED))
            case Move.FETCH:
                await self._fetch()
            case Move.BUILD:
                await self._build()
            case Move.ASK_FOR_CHECK:
                await self._ask_for_check()
            case Move.AWAIT_CHECK:
                await self._store(landing.at(Stage.CHECKING))
            case Move.TURN_RED:
                await self._store(landing.at(Stage.RED))
            case Move.ASK_OPERATOR:
                await self._store(landing.at(Stage.CONFIRMING))
            case Move.REHEARSE | Move.PUBLISH:
                await self._try_push(really=move is Move.PUBLISH)
            case Move.RECORD_LANDED:
                await self._store(landing.at(Stage.LANDED))

    async def _fetch(self) -> None:
        project, candidate = self._request.project, self.landing.candidate
        async with self._train.remotes.connect(project, self._repository) as remote:
            tip = await remote.fetch(self._repository, project.base)
        on_base = candidate is not None and await self._repository.contains(tip, candidate)
        self._seen = replace(self._seen, base_commit=tip, candidate_on_base=on_base)
        if tip != self.landing.base_commit:
            self._in_doubt = False  # A push that is still under way is good for the old commit only.

    async def _build(self) -> None:
        request, base_commit = self._request, self._seen.base_commit
        assert base_commit
        texts = await self._train.supplied_files(request.project)
        built = await candidates.build(self._repository, screening.without_secrets(request, texts), base_commit)
        bare = replace(self.landing, base_commit=base_commit, recipe=self._seen.recipe, push_begun=False)
        bare = replace(bare, candidate=None, tree=None, patch=None, check_run=None)
        self._seen = Seen(self._seen.turn, self._seen.recipe, base_commit)
        if built is None:
            await self._store(bare.at(Stage.EMPTY))
        elif isinstance(built, candidates.Conflict):
            await self._store(replace(bare.at(Stage.CONFLICT), conflicts=built.files))
        elif reasons := await screening.objections(
            self._train, self._repository, request, base_commit, built.commit, texts
        ):
            await self._store(replace(bare.at(Stage.REFUSED), reasons=tuple(reasons)))
        else:
            await self._repository.move(candidate_ref(request.queue), built.commit)
            landing = replace(bare, candidate=built.commit, tree=built.tree, patch=built.patch)
            await self._store(landing.at(Stage.CHECKING if request.project.check else Stage.QUEUED))

    async def _ask_for_check(self) -> None:
        landing = self.landing
        assert landing.candidate
        await self.report()
        question = CheckRequest(queue=landing.queue, attempt=landing.attempt, commit=landing.candidate)
        check = await self._train.bus.call(REQUEST_CHECK, question)
        self._seen = replace(self._seen, check=check)
        if check.run != landing.check_run:
            await self._store(replace(landing, check_run=check.run))

    async def _try_push(self, *, really: bool) -> None:
        """The rehearsal finds most obstacles before leave is asked for, so that the engine hears of no futile push."""
        project, landing = self._request.project, self.landing
        assert landing.base_commit
        assert landing.candidate
        push = (self._repository, project.base, landing.base_commit, landing.candidate)
        async with self._train.remotes.connect(project, self._repository) as remote:
            try:
                if not really:
                    await remote.rehearse(*push)
                    await remote.push_large_files(
                        self._repository, landing.queue, landing.base_commit, landing.candidate
                    )
                    await self._look_again()
                elif await self._get_leave():
                    await remote.push(*push)
                    self._seen = replace(self._seen, candidate_on_base=True)
            except (RepositoryUnusable, OutcomeUnknown) as failure:
                self._in_doubt = isinstance(failure, OutcomeUnknown) or (self._in_doubt and not really)
                with suppress(RepositoryUnusable, VaultLocked):
                    await self._fetch()
                if self._seen.base_commit == landing.base_commit:
                    raise

    async def _look_again(self) -> None:
        """The remote may have been slow. What decides on the push is the request and the check as they are now."""
        requests = await self._train.bus.call(LIST_LANDING_REQUESTS, Nothing())
        key = (self.landing.queue, self.landing.attempt)
        request = next((item for item in requests.items if (item.queue, item.attempt) == key), None)
        if request is None:
            raise LeaseLost(f"Queue {self.landing.queue} no longer waits to land.")
        if request.project == self._request.project:
            self._seen = replace(self._seen, recipe=candidates.recipe(request), check=None, rehearsed=True)
        else:
            self._seen = Seen(self._seen.turn, candidates.recipe(request))
        self._request = request

    async def _get_leave(self) -> bool:
        if not await self._leadership.held():
            raise LeaseLost("Another train does the landings now.")
        # A retry keeps its obstacle and is not announced. If it fails as before, nobody sees a change.
        pushing = self._completed(replace(self.landing, stage=Stage.PUSHING, push_begun=True))
        self._heard = LandingStatus()  # Leave is asked for each push, whatever the engine has heard.
        try:
            await self._tell(pushing.status)
        except WrongState:
            self._request = self._request.model_copy(update={"paused": True})
            return False
        await self._store(pushing, quietly=pushing.obstacle is not None)
        self._in_doubt = True
        return True

    async def _obstruct(self, detail: str, *, locked: bool = False) -> None:
        # Only the first line names the cause. Git's words after it may differ each time, by a duration or a date.
        known = self.landing.obstacle
        if known and known.partition("\n")[0] == detail.partition("\n")[0]:
            detail = known
        stage = Stage.PUSHING if self._in_doubt else Stage.QUEUED
        await self._store(replace(self.landing, stage=stage, obstacle=detail, vault_locked=locked))

    def _completed(self, landing: Landing) -> Landing:
        """With the facts that follow from the request."""
        if self._seen.candidate_on_base and landing.push_begun:
            return landing  # It landed under the settings of that time.
        unchecked = self._request.project.check is None
        confirmed_tree = (landing.confirmed_tree or landing.tree) if is_confirmed(landing, self._request) else None
        check_run = None if unchecked else landing.check_run
        return replace(landing, unchecked=unchecked, confirmed_tree=confirmed_tree, check_run=check_run)

    async def _store(self, landing: Landing, *, quietly: bool = False) -> None:
        if landing.stage is not Stage.PUSHING:
            landing, self._in_doubt = self._completed(landing), False
        if landing == self.landing:
            return
        announce = not quietly and landing.event != self._announced.event
        async with self._train.database.begin() as tx:
            self.landing = await records.save(tx, landing, announce=announce)
        if announce:
            self._announced = self.landing
            log.info("landing moved", queue=landing.queue, stage=landing.stage, obstacle=landing.obstacle)

    async def _tell(self, status: LandingStatus) -> None:
        if status != self._heard:
            report = LandingReport(queue=self.landing.queue, attempt=self.landing.attempt, status=status)
            await self._train.bus.call(REPORT_LANDING, report)
            self._heard = status
