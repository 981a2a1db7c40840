"""Starts the train."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domo_contracts.calls import TRAIN
from domo_runtime.listener import listening
from domo_runtime.stateful import stateful
from domo_train.remotes.connection import Remotes
from domo_train.repositories.server import GitServer
from domo_train.repositories.store import Repositories
from domo_train.routes import routes
from domo_train.service import Train
from domo_train.settings import TrainSettings


@asynccontextmanager
async def running(settings: TrainSettings) -> AsyncIterator[Train]:
    folder = settings.train_dir.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with stateful(TRAIN, settings) as parts:
        train = Train(parts.bus, parts.database, Repositories(folder), Remotes(parts.bus, folder))
        server = GitServer(parts.bus, train.repositories, folder / "hooks")
        async with listening(server.app, settings.train_host, settings.train_port, "the train"):
            await parts.serve(train, routes)
            yield train
