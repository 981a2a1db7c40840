"""Where a stack keeps its state: in the home of `domo up`, or in the volumes of Compose."""

import asyncio
import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import DirectoryPath, Field, FilePath, SecretStr
from sqlalchemy import make_url

from domo_cli.backups.schemas import Schema
from domo_cli.backups.trees import User
from domo_cli.failure import Failure
from domo_cli.stack.home import occupied
from domo_cli.stack.ports import free_port
from domo_cli.stack.postgres import postgres
from domo_cli.stack.wiring import Options, Wiring
from domo_contracts.calls import Service
from domo_contracts.catalog import STATEFUL
from domo_runtime.program import read_settings
from domo_runtime.provision import maintaining, make_roles
from domo_runtime.settings import Settings
from domo_sandbox.cage.policy import worker_ids

_HOST_KEY = "host key"
_ONLY_SANDBOX = "local"


@dataclass(frozen=True)
class Site:
    database_urls: Mapping[Service, SecretStr]
    train: Path
    sandboxes: Mapping[str, Path]
    """Those that are here now."""
    folder_for_sandbox: Callable[[str], Path | None]
    host_key: str = field(repr=False)
    keep_host_key: Callable[[str], object]
    service_user: User
    worker_user: User

    @contextmanager
    def stopped(self) -> Iterator[dict[Service, Schema]]:
        """Refuses while a service runs, and keeps them from starting. Leaving commits the schemas' transactions."""
        with ExitStack() as stack:
            for name, folder in self.sandboxes.items():
                if (lock := folder / "lock").exists():
                    try:
                        fcntl.flock(stack.enter_context(lock.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        raise Failure(f"The sandbox '{name}' is running. Stop it first.") from None
            yield {
                service: Schema(service, stack.enter_context(maintaining(url.get_secret_value()))).held()
                for service, url in self.database_urls.items()
            }


@contextmanager
def in_home(path: Path, *, may_be_new: bool) -> Iterator[Site]:
    """Its PostgreSQL runs meanwhile."""
    if path.exists() and (owner := path.stat().st_uid) != os.geteuid():
        raise Failure(f"{path} belongs to user {owner}. Run this as the user that runs `domo up`.")
    if not may_be_new and not (path / "postgres/data").exists():
        raise Failure(f"No stack has run in {path}. Give its folder with --home.")
    with occupied(path) as home, asyncio.Runner() as loop:
        server = AsyncExitStack()
        try:
            admin_url = loop.run(server.enter_async_context(postgres(home, free_port())))
            wiring = Wiring(Options(home.path), home, admin_url, "", ())
            urls = {service: wiring.database_url(service) for service in STATEFUL}
            # No migration: a backup before an upgrade, or a restore that is refused, must leave the schemas alone.
            make_roles(admin_url, {name: make_url(url.get_secret_value()).password or "" for name, url in urls.items()})
            sandboxes = {_ONLY_SANDBOX: home.folder("sandbox")}
            yield Site(
                database_urls=urls,
                train=home.folder("train"),
                sandboxes=sandboxes,
                folder_for_sandbox=sandboxes.get,
                host_key=home.password(_HOST_KEY),
                keep_host_key=partial(home.keep_password, _HOST_KEY),
                service_user=(os.geteuid(), os.getegid()),
                worker_user=worker_ids(),
            )
        finally:
            loop.run(server.aclose())


class VolumeSettings(Settings):
    engine_database_url: SecretStr
    train_database_url: SecretStr
    agora_database_url: SecretStr
    hub_database_url: SecretStr
    vault_database_url: SecretStr
    train_dir: DirectoryPath
    sandboxes_dir: DirectoryPath
    """Holds a folder for each sandbox, of its name."""
    host_key_file: FilePath
    service_user: str = Field(pattern=r"^[1-9][0-9]*:[0-9]+$")
    """`UID:GID` of the train and the sandboxes. It is not root, so it is the workers' too."""


def in_volumes() -> Site:
    settings = read_settings(VolumeSettings)
    uid, gid = map(int, settings.service_user.split(":"))
    return Site(
        database_urls={service: getattr(settings, f"{service}_database_url") for service in STATEFUL},
        train=settings.train_dir,
        sandboxes={folder.name: folder for folder in sorted(settings.sandboxes_dir.iterdir()) if folder.is_dir()},
        folder_for_sandbox=settings.sandboxes_dir.joinpath,
        host_key=settings.host_key_file.read_text().strip(),
        keep_host_key=settings.host_key_file.write_text,
        service_user=(uid, gid),
        worker_user=(uid, gid),
    )
