"""Procrastinate, with an async task that does nothing, and LISTEN/NOTIFY.

latency URL COUNT           prints the milliseconds from each `defer_async` to its start in another process
drain URL COUNT WORKERS     prints the seconds in which a worker with that concurrency finishes waiting jobs
"""

import asyncio
import json
import multiprocessing
import sys
import time

import procrastinate

WARM_UP = 10
PAUSE_SECONDS = 0.03

verb, url, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url, min_size=4, max_size=20))
heard, tell = multiprocessing.Pipe()
starts: list[float] = []


@app.task(name="answer")
async def answer() -> None:
    tell.send(time.monotonic())


@app.task(name="nothing")
async def nothing() -> None:
    starts.append(time.monotonic())


async def install() -> None:
    async with app.open_async():
        if not await app.job_manager.check_connection_async():
            await app.schema_manager.apply_schema_async()


async def latencies() -> list[float]:
    times = []
    async with app.open_async():
        for _ in range(WARM_UP + count):
            await asyncio.sleep(PAUSE_SECONDS)
            began = time.monotonic()
            await answer.defer_async()
            assert heard.poll(60), "The job did not start."
            times.append((heard.recv() - began) * 1000)
    return times[WARM_UP:]


async def drain(concurrency: int) -> float:
    async with app.open_async():
        await nothing.batch_defer_async(*[{}] * count)
        await app.run_worker_async(concurrency=concurrency, wait=False)
        seconds = time.monotonic() - starts[0]
        assert len(starts) == count
        assert not list(await app.job_manager.list_jobs_async(status="doing"))
        assert not list(await app.job_manager.list_jobs_async(status="failed"))
    return seconds


asyncio.run(install())
if verb == "drain":
    print(json.dumps(asyncio.run(drain(int(sys.argv[4])))))
else:
    worker = multiprocessing.get_context("fork").Process(target=app.run_worker, daemon=True)
    worker.start()
    print(json.dumps(asyncio.run(latencies())))
    worker.terminate()
    worker.join()
