"""The least that a durable room can do: commit each message, then broadcast it. Arguments: URL PORT."""

import asyncio
import json
import sys

import psycopg
from websockets.asyncio.server import ServerConnection, broadcast, serve


async def main(url: str, port: int) -> None:
    database = await psycopg.AsyncConnection.connect(url, autocommit=True)
    await database.execute("CREATE TABLE messages (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, text text)")

    async def talk(socket: ServerConnection) -> None:
        await socket.send(json.dumps({"type": "welcome"}))
        async for frame in socket:
            text = json.loads(frame)["text"]
            stored = await database.execute("INSERT INTO messages (text) VALUES (%s) RETURNING seq", [text])
            [(seq,)] = await stored.fetchall()
            broadcast(server.connections - {socket}, json.dumps({"type": "message", "seq": seq, "text": text}))

    async with serve(talk, "127.0.0.1", port, compression=None) as server:
        print("ready", flush=True)
        await server.serve_forever()


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
