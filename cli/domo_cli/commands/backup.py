"""`domo backup` and `domo restore`. They work on a stopped stack's files and database, and not through its API."""

import os
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError
from rich.filesize import decimal
from typer import Argument, Option

from domo_cli.failure import Failure
from domo_cli.inputs import expanded, read_passphrase, read_text
from domo_cli.terminal import say, when
from domo_contracts.vault import LogIn

if TYPE_CHECKING:
    from domo_cli.backups.sites import Site

app = typer.Typer()

HomeOption = Annotated[
    Path | None,
    Option(envvar="DOMO_HOME", help="That of `domo up`.", show_default="~/.local/share/maggiordomo", metavar="DIR"),
]
VolumesOption = Annotated[
    bool, Option("--volumes", help="Work on Compose's volumes, as `make backup` and `make restore` do.")
]


@app.command()
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The new archive.")],
    home: HomeOption = None,
    volumes: VolumesOption = False,
) -> None:
    """Save a stopped stack in one encrypted file."""
    from domo_cli.backups.backing_up import back_up, check_destination

    file = expanded(file)
    with _failing_plainly("No backup was made."):
        check_destination(file)
        with _site(home, volumes=volumes, may_be_new=False) as site:
            back_up(site, file)
        if volumes:  # The container's user is root, and the folder's owner is the operator.
            folder = file.parent.stat()
            os.chown(file, folder.st_uid, folder.st_gid)
    say(f"Saved {decimal(file.stat().st_size)} in {file}. Restoring it takes the vault's present passphrase.")


@app.command()
def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="An archive from `domo backup`.")],
    home: HomeOption = None,
    volumes: VolumesOption = False,
    check: Annotated[bool, Option("--check", help="Only open the archive and read it through.")] = False,
) -> None:
    """Put a backup into a stack that holds no data.

    The passphrase that the vault had then comes from DOMO_PASSPHRASE_FILE, a prompt or standard input.
    """
    from domo_cli.backups import archive, restoring

    with _failing_plainly("Nothing was restored."), archive.reading(expanded(file)) as reader:
        reader.unlock(_passphrase())
        contents = restoring.checked_contents(reader)
        made = when(reader.manifest.made_at)
        if check:
            say(f"The backup of {made} is whole, and the passphrase opens it.")
            return
        with _site(home, volumes=volumes, may_be_new=True) as site:
            left_out = restoring.restore(reader, contents, site)
    say(f"Restored the backup of {made}. Start the stack, and log in with the same passphrase.")
    for name in left_out:
        say(f"`domo up` has one sandbox, so the workspaces of '{name}' were left out. The train has their commits.")


def _site(home: Path | None, *, volumes: bool, may_be_new: bool) -> "AbstractContextManager[Site]":
    from domo_cli.backups.sites import in_home, in_volumes
    from domo_cli.stack.home import default_home

    return nullcontext(in_volumes()) if volumes else in_home(expanded(home or default_home()), may_be_new=may_be_new)


def _passphrase() -> str:
    file = os.environ.get("DOMO_PASSPHRASE_FILE")
    typed = read_text(Path(file)) if file else read_passphrase("The passphrase at the time of the backup")
    try:
        return LogIn(passphrase=typed).passphrase
    except ValidationError as error:
        raise Failure(f"That cannot be the passphrase. {error.errors()[0]['msg']}.") from None


@contextmanager
def _failing_plainly(outcome: str) -> Iterator[None]:
    """SIGTERM cleans up too, as Ctrl-C does."""
    import psycopg

    from domo_runtime.lifecycle import CannotStart

    former = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except CannotStart as error:
        raise Failure(str(error)) from None
    except OSError as error:
        raise Failure(f"{error.strerror}{f': {error.filename}' if error.filename else ''}. {outcome}") from None
    except psycopg.OperationalError as error:
        raise Failure(f"The database failed: {str(error).splitlines()[0]}. {outcome}") from None
    finally:
        signal.signal(signal.SIGTERM, former)
