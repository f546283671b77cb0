"""Defines the Celery app, which `celery -A workers worker` finds here.

The database is the only truth, and a message is only a wake-up. So messages are acknowledged early, and
nothing uses a countdown, a revoke or a time limit: past Redis's visibility timeout those start a task twice.
A wake-up makes the dispatcher look at the database, and that starts slots in Celery's pool.
"""

import os
from functools import partial
from typing import Any

import django
from celery import Celery, bootsteps
from celery.worker import state  # not public: see the pin in pyproject.toml
from django.apps import apps
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
if not apps.ready:
    django.setup()

from coordination.maintenance.upgrades import ensure_migrated
from coordination.plans.spec.agents import DEFAULT_QUEUE
from workers import deploy_checks, wake_ups
from workers.dispatcher import Dispatcher
from workers.housekeeping import Housekeeping
from workers.worker import Worker

CELERY_DEFAULT_QUEUE = "wavecard"
REDIS_OPTIONS = {
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "ack_emulation": False,  # or putting a wake-up back, as Redis goes away, would end the worker
}


# No Django fix-up: it runs the system checks at start, and closes connections around every task.
app = Celery("wavecard", fixups=[])
app.conf.update(
    # These two win over CELERY_BROKER_URL, which may be set for a project of the user's own.
    broker_read_url=settings.WAVECARD_BROKER_URL,
    broker_write_url=settings.WAVECARD_BROKER_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue=CELERY_DEFAULT_QUEUE,
    task_ignore_result=True,
    worker_pool="threads",  # a slot only waits for its supervisor, and a process would cost 38 MB
    worker_concurrency=settings.WAVECARD_SLOTS,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # spares ours, and a warning at each loss
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,  # with a limit, the next wake-up waits for the event loop's next second
)
if not settings.WAVECARD_EMBEDDED:
    app.conf.update(broker_transport_options=REDIS_OPTIONS)


class WorkerStep(bootsteps.StartStopStep):
    """Gives a Celery worker its slots, its dispatcher and its housekeeping."""

    dispatcher: Dispatcher | None = None  # a process has one

    def __init__(self, parent: Any, wavecard: Worker | None = None, **options: Any) -> None:
        self.given = wavecard
        self.housekeeping: Housekeeping | None = None

    def start(self, parent: Any) -> None:
        if WorkerStep.dispatcher:
            return
        if self.given is None:  # started by `celery`, and not by a command of ours
            deploy_checks.warn()
            ensure_migrated()
        worker = self.given or Worker(parent.concurrency, queues=_selected_queues())
        own = wake_ups.queue_of(worker.workdir.name)
        app.amqp.queues.add(own)
        app.amqp.queues.select([own.name])  # a plan's queues exist only in the database
        dispatcher = WorkerStep.dispatcher = Dispatcher(
            worker, lambda *args: parent.pool.apply_async(worker.work, args, callback=lambda result: None)
        )
        wake_ups.publisher.local[worker.workdir.name] = dispatcher.wake
        self.housekeeping = Housekeeping(worker, partial(_obey_signals, worker))
        self.housekeeping.start()
        dispatcher.start()

    def close(self, parent: Any) -> None:
        if self.housekeeping:
            self.housekeeping.worker.drain()

    def stop(self, parent: Any) -> None:
        if housekeeping := self.housekeeping:
            self.housekeeping = None
            housekeeping.worker.drain()
            if WorkerStep.dispatcher:
                WorkerStep.dispatcher.end()
            housekeeping.worker.wait()  # housekeeping renews their leases meanwhile
            housekeeping.end()
            housekeeping.worker.close()

    def terminate(self, parent: Any) -> None:
        if self.housekeeping:
            self.housekeeping.worker.release()
        self.stop(parent)


app.steps["worker"].add(WorkerStep)


@app.task(name=wake_ups.TASK)
def work() -> None:
    if WorkerStep.dispatcher:
        WorkerStep.dispatcher.wake()


def _selected_queues() -> list[str]:
    """Returns the queues that Celery's `-Q` names, or else the default one."""
    return [DEFAULT_QUEUE if name == CELERY_DEFAULT_QUEUE else name for name in app.amqp.queues.consume_from]


def _obey_signals(worker: Worker) -> None:
    """Passes a request to shut down on to the worker.

    Celery waits for its tasks before it tells its steps, and ours would go on claiming.
    """
    if state.should_terminate is not None:
        worker.release()
    elif state.should_stop is not None:
        worker.drain()
