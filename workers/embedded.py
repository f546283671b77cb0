"""Runs a real Celery worker on a thread, so that the main thread keeps the terminal and its signals."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coordination.rules.limits import MOST_SLOTS
from workers.celery import WorkerStep, app
from workers.worker import Worker


@contextmanager
def running_worker(
    slots: int, job_id: int | None = None, queues: list[str] | None = None
) -> Iterator[Worker]:
    """Runs a worker for the length of the block.

    Leaving stops what is running and releases its leases, which uses no attempt.
    """
    worker = Worker(slots, job_id, queues)
    controller: Any = app.WorkController(
        wavecard=worker,
        concurrency=MOST_SLOTS if worker.growing else slots,  # the pool starts threads only as it needs them
        hostname=f"wavecard@{worker.workdir.name}",
        without_gossip=True,  # these three only slow down reconnecting
        without_heartbeat=True,
        without_mingle=True,
    )
    worker_step = next(step for step in controller.steps if isinstance(step, WorkerStep))
    worker_step.start(controller)  # here, so that it has started by the time it can be stopped
    leaving = threading.Event()

    def consume() -> None:
        controller.start()
        if not leaving.is_set():  # Celery has given up, and said why: do not stay on as if at work
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=consume, name="celery", daemon=True).start()
    try:
        yield worker
    finally:
        leaving.set()
        worker_step.terminate(controller)
