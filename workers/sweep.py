"""The plain thread in each worker that keeps it going: leases, stops, wake-ups.

Everything here is read from the database again and again, so a lost or repeated message changes nothing.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

from django.db import connection

from coordination import database
from coordination.line import claims, leases, roster
from workers.site import dead_sites
from workers.worker import DATABASE_DOWN, Worker

logger = logging.getLogger(__name__)

TICK = 0.2  # seconds; also the longest that a yes or a cancel goes unnoticed
TAIL = 4000  # characters of a running attempt's log
REST_AFTER = 30  # idle seconds, after which the supervisors end


@dataclass
class Chore:
    do: Callable[[], None]
    every: float
    due: float = 0


class Sweep(threading.Thread):
    def __init__(self, worker: Worker, wake: Callable[[], None]) -> None:
        super().__init__(name="sweep", daemon=True)
        self.worker, self.wake = worker, wake
        self.lease = worker.claimant.lease
        self._ending = threading.Event()
        self._renewed = self._worked = time.monotonic()
        self._reported: dict[int, object] = {}
        self._chores = [
            Chore(self.renew, min(self.lease / 10, 5)),
            Chore(self.stop_unwanted, 0),
            Chore(self.clear_up, 1),
            Chore(self.report, 1),
            Chore(self.send_wake_ups, 0),
        ]

    def run(self) -> None:
        while True:
            for chore in self._chores:
                if time.monotonic() >= chore.due:
                    self._do(chore)
            self._watch_lease()
            database.release()
            if self._ending.wait(min(TICK, self.lease / 10)):
                connection.close()
                return

    def end(self) -> None:
        self._ending.set()
        self.join()

    def _do(self, chore: Chore) -> None:
        try:
            chore.do()
            chore.due = time.monotonic() + chore.every
        except DATABASE_DOWN as error:  # it is tried again at the next tick, so a short outage costs nothing
            logger.warning("Cannot reach the database: %s", error)
            connection.close()
        except Exception:
            logger.exception("The sweep failed to %s", chore.do.__name__.replace("_", " "))
            chore.due = time.monotonic() + 1

    def renew(self) -> None:
        worker, runs, asked = self.worker, dict(self.worker.runs), time.monotonic()
        held = leases.renew(runs, self.lease) if runs else set()
        if time.monotonic() - asked < self.lease / 8:  # an answer that took longer is about a shorter lease
            self._renewed = asked
            for attempt_id in held:
                runs[attempt_id].stage.slot.renew()
        site, job_id = worker.site, worker.claimant.job_id
        roster.check_in(site.name, socket.gethostname(), os.getpid(), worker.slots, job_id, site.sandboxed)

    def _watch_lease(self) -> None:
        """The supervisors have a timer of their own. This one is for agents that run inside the worker."""
        if time.monotonic() - self._renewed > self.lease / 2:
            for run in list(self.worker.runs.values()):
                run.stage.halt.set("lease")

    def stop_unwanted(self) -> None:
        if runs := dict(self.worker.runs):
            for attempt_id in runs.keys() - leases.wanted(runs):
                runs[attempt_id].stage.halt.set("cancelled")

    def clear_up(self) -> None:
        worker = self.worker
        for name in dead_sites():
            leases.free(name)
        leases.expire()
        if worker.claimant.job_id is None:
            worker.others_jobs = roster.jobs_with_own_worker()
        if worker.busy:
            self._worked = time.monotonic()
        elif time.monotonic() - self._worked > REST_AFTER:
            worker.site.rest()

    def report(self) -> None:
        """From an attempt's second sweep on, and only what has changed."""
        before, self._reported = self._reported, {}
        for attempt_id, run in list(self.worker.runs.items()):
            self._reported[attempt_id] = None
            if attempt_id in before:
                tail, progress, usage = run.stage.log.tail(TAIL), run.desk.last_progress, run.desk.usage
                self._reported[attempt_id] = news = (tail, progress, astuple(usage))
                if news != before[attempt_id]:
                    leases.report(attempt_id, tail, progress, usage)

    def send_wake_ups(self) -> None:
        worker = self.worker
        if worker.free_slots > 0 and (order := claims.next_order(worker.claimant)):
            for _ in range(min(worker.free_slots, order.job.slots)):
                self.wake()
