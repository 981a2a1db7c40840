"""DBOS, with a workflow that does nothing. Its queue polls for what another process has enqueued.

URL COUNT POLLING_SECONDS   prints the milliseconds from each `enqueue` to its start in another process
"""

import json
import multiprocessing
import random
import signal
import sys
import time

from dbos import DBOS, DBOSClient

WARM_UP = 5

url, count, polling_seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
heard, tell = multiprocessing.Pipe()


@DBOS.workflow(name="answer")
def answer() -> None:
    tell.send(time.monotonic())


def work() -> None:
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "WARNING"})
    DBOS.launch()
    DBOS.register_queue("jobs", polling_interval_sec=polling_seconds, on_conflict="always_update")
    tell.send(None)
    signal.pause()


def started() -> float:
    assert heard.poll(120), "The worker is silent."
    return heard.recv()


worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
worker.start()
started()
client, chance, times = DBOSClient(system_database_url=url), random.Random(0), []
for _ in range(WARM_UP + count):
    time.sleep(0.03 + chance.uniform(0, polling_seconds))  # At any phase of its polling.
    began = time.monotonic()
    client.enqueue({"queue_name": "jobs", "workflow_name": "answer"})
    times.append((started() - began) * 1000)
print(json.dumps(times[WARM_UP:]))
client.destroy()
worker.kill()
