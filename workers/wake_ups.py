"""Publishes a wake-up to the idle workers after a change, if they may now have something to start.

With a broker, `WAVECARD_AFTER_COMMIT` names `publish`, so a command imports this at its first change. A
thread does the publishing, so no change waits for the broker or fails with it. A lost wake-up costs one poll.

Each worker has a Celery queue to itself: in a shared one, a worker that cannot run an order would use up its
wake-up.
"""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime

from celery import Celery
from django.conf import settings
from django.db import connection
from django.utils import timezone
from kombu import Queue

from coordination.actions import claims
from coordination.db import database
from coordination.models import Route
from coordination.queries import heartbeats, progress, timers

logger = logging.getLogger(__name__)

TASK = "wavecard.work"
GAP = 0.03  # seconds between two rounds, so that a stream of changes shares its wake-ups
BROKER_TIMEOUT = 0.5  # seconds
EXIT_TIMEOUT = 3  # seconds; only a database or a name server that hangs takes this long


def queue_of(worker: str) -> Queue:
    name = f"wavecard.{worker}"
    return Queue(name, routing_key=name, expires=600)  # so that a killed worker leaves nothing in Redis


class Publisher:
    def __init__(self) -> None:
        self.local: dict[str, Callable[[], None]] = {}  # wakes a worker in this process, by its name
        self._app = Celery("wavecard", fixups=[], set_as_current=False)
        self._app.conf.update(
            broker_write_url=settings.WAVECARD_BROKER_URL,
            broker_transport_options={
                "socket_timeout": BROKER_TIMEOUT,
                "socket_connect_timeout": BROKER_TIMEOUT,
                "max_retries": 0,
            },
            task_publish_retry=False,
        )
        self._changed = threading.Condition()
        self._requested = self._served = 0
        self._announced: datetime | None = None  # the last time at which workers were told to look again
        self._broker_up = True

    def start(self) -> None:
        with self._app.producer_or_acquire() as producer:  # imports Redis's client now, and connects nothing
            producer.connection.get_transport_cls()
        threading.Thread(target=self._keep_publishing, name="wake-ups", daemon=True).start()
        atexit.register(self.flush)

    def request(self) -> None:
        """Asks for a round of wake-ups, and returns at once."""
        with self._changed:
            self._requested += 1
            self._changed.notify_all()

    def flush(self) -> None:
        """Waits for the last round, which a command that is about to exit would otherwise lose."""
        with self._changed:
            self._changed.wait_for(lambda: self._served == self._requested, EXIT_TIMEOUT)

    def _keep_publishing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._served < self._requested)
                serving = self._requested
            reached = True
            try:
                reached = self._wake(self._workers_to_wake())
            except database.DOWN:
                connection.close()  # workers poll quickly until they reach it again
            except Exception:
                logger.exception("Cannot work out which workers to wake")
            with self._changed:
                # A broker that has just failed is not tried again for the requests that came meanwhile.
                self._served = serving if reached else self._requested
                self._changed.notify_all()
            time.sleep(GAP)

    def _workers_to_wake(self) -> list[str]:
        """Returns the idle workers that serve a ready route, if an order can start or a timer has changed."""
        try:
            if not (idle := heartbeats.with_free_slots()):
                return []

            def served(route: Route) -> bool:
                return any(worker.serves(route) for worker in idle)

            began = timezone.now()
            if not claims.next_orders(claims.Claimant(name="", lease=0, can_run=served), 1):
                announced, self._announced = self._announced, timers.next_due(began)
                if announced == self._announced:
                    return []
            routes = progress.ready_routes()
            return [worker.name for worker in idle if any(map(worker.serves, routes))]
        finally:
            database.release()

    def _wake(self, workers: list[str]) -> bool:
        """Sends each a wake-up. Returns False if the broker failed."""
        for name in self.local.keys() & workers:
            self.local[name]()
        try:
            for name in workers:
                if name not in self.local:
                    self._app.send_task(TASK, queue=queue_of(name), ignore_result=True)  # type: ignore[arg-type]
                    self._broker_up = True
        except Exception as error:  # each transport has errors of its own
            if self._broker_up:
                logger.warning("Cannot reach the broker, so work may start a few seconds late: %s", error)
            self._broker_up = False
            return False
        return True


publisher = Publisher()
if not settings.WAVECARD_EMBEDDED:
    publisher.start()
publish = publisher.request
