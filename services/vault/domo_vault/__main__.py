"""Runs the vault, with its settings in `DOMO_*` variables. `setup-code` prints a code for the first-run link."""

import asyncio
import sys
from contextlib import aclosing

from sqlalchemy import delete

from domo_contracts.vault import VaultState
from domo_runtime.database import Database
from domo_runtime.program import exiting_plainly, read_settings, run_service
from domo_runtime.tokens import digest, new_token
from domo_vault.keyring import Keyring
from domo_vault.main import running
from domo_vault.models import SetupCodeRow
from domo_vault.settings import VaultSettings


async def print_setup_code(settings: VaultSettings) -> None:
    """A new code, in place of the one before; nothing once there is a passphrase. So no log need ever hold a code."""
    code = new_token("setup")
    async with aclosing(Database(settings.database_url.get_secret_value())) as database, database.begin() as tx:
        if await Keyring(database).state(tx) is not VaultState.NEW:
            return
        await tx.execute(delete(SetupCodeRow))
        tx.add(SetupCodeRow(digest=digest(code)))
    print(code)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            run_service(VaultSettings, running)
        case ["setup-code"]:
            with exiting_plainly():
                asyncio.run(print_setup_code(read_settings(VaultSettings)))
        case _:
            sys.exit("Usage: python -m domo_vault [setup-code]")
