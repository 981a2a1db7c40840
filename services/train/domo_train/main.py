"""Starts the train."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from domo_contracts.calls import TRAIN
from domo_runtime.listener import listening
from domo_runtime.stateful import stateful
from domo_train import intake
from domo_train.landings.dispatcher import Dispatcher
from domo_train.landings.leadership import Leadership
from domo_train.presets import PresetFinder
from domo_train.provenance import routes as provenance
from domo_train.remotes.connection import Remotes
from domo_train.repositories.store import Repositories
from domo_train.routes import routes
from domo_train.service import Train
from domo_train.serving.server import GitServer
from domo_train.settings import TrainSettings


@asynccontextmanager
async def running(settings: TrainSettings) -> AsyncIterator[Train]:
    folder = settings.train_dir.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    leadership = Leadership(settings.database_url.get_secret_value())
    async with AsyncExitStack() as stack:
        stack.push_async_callback(leadership.resign)  # Last, when no push of ours is left.
        parts = await stack.enter_async_context(stateful(TRAIN, settings))
        train = Train(parts.bus, parts.database, folder, Repositories(folder), Remotes(parts.bus, folder))
        server = GitServer(train)
        await stack.enter_async_context(listening(server.app, settings.train_host, settings.train_port, "the train"))
        await Dispatcher(train, leadership, parts.tasks).start()
        await intake.Intake(train).start(parts.tasks)
        await PresetFinder(train, parts.tasks).start()
        await parts.serve(train, provenance.routes, intake.routes, routes)
        yield train
