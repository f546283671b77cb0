"""Defines the Celery app, which `celery -A workers worker` finds here.

The database is the only truth, and a message is only a wake-up. So messages are acknowledged early, and
nothing uses a countdown, a revoke or a time limit: past Redis's visibility timeout those start a task twice.
Each worker has its own queue: in a shared one, a worker that cannot run an order would use up its wake-up.
"""

import logging
import os
from functools import partial
from typing import Any

import django
from celery import Celery, bootsteps
from celery.worker import state
from django.apps import apps
from django.conf import settings
from kombu import Queue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
if not apps.ready:
    django.setup()

from coordination.maintenance.upgrades import ensure_migrated
from workers import deploy_checks
from workers.housekeeping import Housekeeping
from workers.worker import Worker

logger = logging.getLogger(__name__)


# No Django fix-up: it runs the system checks at start, and closes connections around every task.
app = Celery("wavecard", fixups=[])
app.conf.update(
    # These two win over CELERY_BROKER_URL, which may be set for a project of the user's own.
    broker_read_url=settings.WAVECARD_BROKER_URL,
    broker_write_url=settings.WAVECARD_BROKER_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="wavecard",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_pool="threads",  # a slot only waits for its supervisor, and a process would cost 38 MB
    worker_concurrency=settings.WAVECARD_SLOTS,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # spares ours, and a warning at each loss
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,  # with a limit, the next wake-up waits for the event loop's next second
)
if settings.WAVECARD_EMBEDDED:  # with its defaults, the memory transport passes nine messages a second
    app.conf.update(broker_transport_options={"polling_interval": 0.1})
else:
    app.conf.update(broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 5})


class WorkerStep(bootsteps.StartStopStep):
    """Gives a Celery worker its slots and its housekeeping."""

    worker: Worker | None = None  # a process has one

    def __init__(self, parent: Any, wavecard: Worker | None = None, **options: Any) -> None:
        self.given = wavecard
        self.housekeeping: Housekeeping | None = None

    def start(self, parent: Any) -> None:
        if WorkerStep.worker:
            return
        if self.given is None:  # started by `celery`, and not by a command of ours
            deploy_checks.warn()
            ensure_migrated()
        WorkerStep.worker = self.given or Worker(parent.concurrency)
        app.amqp.queues.select_add(_queue(WorkerStep.worker))
        self.housekeeping = Housekeeping(
            WorkerStep.worker, partial(wake, WorkerStep.worker), partial(_obey_signals, WorkerStep.worker)
        )
        self.housekeeping.start()

    def close(self, parent: Any) -> None:
        if self.housekeeping:
            self.housekeeping.worker.drain()

    def stop(self, parent: Any) -> None:
        if housekeeping := self.housekeeping:
            self.housekeeping = None
            housekeeping.worker.drain()
            housekeeping.worker.wait()  # housekeeping renews their leases meanwhile
            housekeeping.end()
            housekeeping.worker.close()

    def terminate(self, parent: Any) -> None:
        if self.housekeeping:
            self.housekeeping.worker.release()
        self.stop(parent)


app.steps["worker"].add(WorkerStep)


@app.task(name="wavecard.work")
def work() -> None:
    if WorkerStep.worker:
        WorkerStep.worker.work()


def wake(worker: Worker) -> None:
    try:
        work.apply_async(queue=_queue(worker).name)
        worker.broker_fault = ""
    except Exception as error:  # each transport has errors of its own; housekeeping sends another
        if not worker.broker_fault:
            logger.warning("Cannot reach the broker: %s", error)
        worker.broker_fault = "It cannot reach the broker."


def _queue(worker: Worker) -> Queue:
    name = f"wavecard.{worker.workdir.name}"
    return Queue(name, routing_key=name, expires=600)  # so that a killed worker leaves nothing in Redis


def _obey_signals(worker: Worker) -> None:
    """Passes a request to shut down on to the worker.

    Celery waits for its tasks before it tells its steps, and ours would go on claiming.
    """
    if state.should_terminate is not None:
        worker.release()
    elif state.should_stop is not None:
        worker.drain()
