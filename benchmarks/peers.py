"""The same commands on what a user might pick instead. It prints the seconds from first start to last end.

python -m benchmarks.peers threads|celery|dbos COUNT COMMAND FOLDER [URL]
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

SLOTS = 8

Span = tuple[float, float]


def shell(command: str, output: str) -> Span:
    start = time.time()
    subprocess.run(["sh", "-c", command], env={**os.environ, "WAVECARD_OUTPUT": output}, check=True)
    return start, time.time()


def threads(command: str, outputs: list[str], url: str) -> list[Span]:
    with ThreadPoolExecutor(SLOTS) as pool:
        return list(pool.map(lambda output: shell(command, output), outputs))


def celery(command: str, outputs: list[str], url: str) -> list[Span]:
    """With its defaults: prefork, and results in Redis."""
    from celery import Celery

    app = Celery("peer", broker=url, backend=url, fixups=[])
    task = app.task(name="shell")(shell)
    if (worker := os.fork()) == 0:
        app.Worker(concurrency=SLOTS, quiet=True, loglevel="ERROR").start()
        os._exit(0)
    try:
        task.delay("true", "").get(timeout=60)
        return [result.get(timeout=600) for result in [task.delay(command, output) for output in outputs]]
    finally:
        os.kill(worker, 15)
        os.waitpid(worker, 0)


def dbos(command: str, outputs: list[str], url: str) -> list[Span]:
    """One workflow with one step for each command, on a queue that polls every 10 ms."""
    from dbos import DBOS

    DBOS(config={"name": "peer", "system_database_url": url, "log_level": "ERROR"})
    step = DBOS.step()(shell)

    @DBOS.workflow()
    def order(output: str) -> Span:
        return step(command, output)

    DBOS.launch()
    queue = DBOS.register_queue("orders", worker_concurrency=SLOTS, polling_interval_sec=0.01)
    try:
        return [handle.get_result() for handle in [queue.enqueue(order, output) for output in outputs]]
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    name, count, command, folder, *url = sys.argv[1:]
    peer = {"threads": threads, "celery": celery, "dbos": dbos}[name]
    spans = peer(command, [f"{folder}/{number}.txt" for number in range(int(count))], "".join(url))
    print(max(end for _, end in spans) - min(start for start, _ in spans))
