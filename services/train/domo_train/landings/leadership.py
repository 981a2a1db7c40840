"""Of the trains on one database, one does the landings. PostgreSQL frees its lock however it ends."""

import psycopg

from domo_contracts.errors import Unavailable

_TRY = "SELECT pg_try_advisory_lock(hashtext('train landings'))"


class Leadership:
    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._connection: psycopg.AsyncConnection[tuple[bool]] | None = None

    async def held(self) -> bool:
        """Takes the lead if it is free. It asks the database each time, since a broken connection has lost the lock."""
        try:
            if self._connection is None or self._connection.closed:
                self._connection = await psycopg.AsyncConnection.connect(self._url, autocommit=True, connect_timeout=5)
            return await (await self._connection.execute(_TRY)).fetchone() == (True,)
        except psycopg.OperationalError as error:
            await self.resign()
            raise Unavailable("The database does not answer. Try again shortly.") from error

    async def resign(self) -> None:
        if self._connection:
            await self._connection.close()
