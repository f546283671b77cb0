"""Starts a worker's free slots when orders can be claimed.

It looks at the database when it is woken, when a back-off or an outage ends, and otherwise every
`WAVECARD_POLL` seconds. Starting a slot takes no message, so work goes on while the broker is down.
"""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.utils import timezone

from coordination.actions import claims
from coordination.db import database
from coordination.queries import timers
from workers.attempts.replies import starts_no_process
from workers.worker import Worker

logger = logging.getLogger(__name__)

SOON = 0.2  # seconds


class Dispatcher:
    def __init__(self, worker: Worker, start_slot: Callable[[bool], None]) -> None:
        """`start_slot` has another thread call `worker.work` with its argument."""
        self.worker, self._start_slot = worker, start_slot
        self._woken = threading.Event()
        self._ending = False
        self._thread = threading.Thread(target=self._keep_looking, name="dispatch", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def end(self) -> None:
        self._ending = True
        self.wake()
        self._thread.join()

    def _keep_looking(self) -> None:
        while not self._ending:
            try:
                pause = self._look()
            except database.DOWN:  # housekeeping reports it
                connection.close()
                pause = SOON
            except Exception:
                logger.exception("Cannot look for work")
                pause = 1
            database.release()
            self._woken.wait(min(pause, settings.WAVECARD_POLL))
            self._woken.clear()
        connection.close()

    def _look(self) -> float:
        """Starts a slot for each order that can start. Returns the seconds until it should look again."""
        worker = self.worker
        if (free := worker.free_slots) <= 0:
            return SOON  # no message tells of a slot that has come free, or of room on the disk
        began = timezone.now()  # so that a time which passes during the look is not missed
        claiming = max(worker.busy - len(worker.runs), 0)  # slots that are about to take an order anyway
        if orders := claims.next_orders(worker.claimant, free + claiming):
            supervised = [not starts_no_process(order) for order in orders[claiming:]]
            database.release()
            for each in supervised:
                self._start_slot(each)
            return SOON  # in case a claim fails
        if settings.WAVECARD_POLL > SOON and (due := timers.next_due(began)):  # a quick poll needs no timer
            return (due - timezone.now()).total_seconds()
        return settings.WAVECARD_POLL
