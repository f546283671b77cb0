"""Runs a worker's periodic tasks on plain threads: leases, stops and clearing up.

Everything here is read from the database again and again, and none of it needs the broker.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

from django.db import connection

from coordination.actions import leases
from coordination.advance import put_up_cards
from coordination.db import advisory, database, disks
from coordination.models import Job
from workers import check_tests, takeover
from workers.processes import clock
from workers.processes.landlock import libc
from workers.screening import Screener
from workers.worker import Worker

logger = logging.getLogger(__name__)

TICK = 0.2  # seconds; also the longest that a cancel goes unnoticed
TAIL = 4000  # characters of a running attempt's log
REST_AFTER = 30  # idle seconds, after which the supervisors end


@dataclass
class PeriodicTask:
    do: Callable[[], None]
    every: float = 0
    due: float = 0


def trim_memory() -> None:
    """Returns freed memory to the system.

    glibc keeps what the end of a large wave took, while its card may wait for days.
    """
    if trim := getattr(libc, "malloc_trim", None):
        trim(0)


class Housekeeping:
    def __init__(self, worker: Worker, obey_signals: Callable[[], None]) -> None:
        """`obey_signals` passes on a request to shut down."""
        self.worker = worker
        self.lease = worker.claimant.lease
        self._ending = threading.Event()
        self._worked = time.monotonic()
        self._reported: dict[int, object] = {}
        self._database_up = True
        self._tested: set[object] = set()
        # A thread for each thing that can hang, so that none of them costs a lease.
        threads = {
            "watch": [PeriodicTask(self.watch_leases), PeriodicTask(obey_signals)],  # waits for nothing
            "renew": [PeriodicTask(self.renew, min(self.lease / 10, 1))],  # for the database
            "check in": [  # for the database too, without holding up a renewal
                PeriodicTask(self.stop_unwanted),
                PeriodicTask(self.check_in, 1),
                PeriodicTask(advisory.evict_frozen, 5),
            ],
            "clear": [
                PeriodicTask(self.clear_up, 1),
                PeriodicTask(self.report, 1),
                PeriodicTask(trim_memory, 5),
            ],  # for the lock
            "screen": [PeriodicTask(Screener(worker.claimant.job_id).screen_outputs, 1)],  # for a large step
            "cards": [PeriodicTask(self.put_up_cards, 1)],  # for a large batch
            "test checks": [PeriodicTask(self.test_checks, 1)],  # for a slow pattern
        }
        self._threads = [
            threading.Thread(target=self._keep_doing, args=[tasks], name=name, daemon=True)
            for name, tasks in threads.items()
        ]

    def start(self) -> None:
        for task in (self.check_in, takeover.free_dead_workers):  # before the first claim
            self._do(PeriodicTask(task))
        database.release()
        for thread in self._threads:
            thread.start()

    def end(self) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _keep_doing(self, tasks: list[PeriodicTask]) -> None:
        while not self._ending.is_set():
            for task in tasks:
                if time.monotonic() >= task.due:
                    self._do(task)
            database.release()
            self._ending.wait(
                max(min(task.due for task in tasks) - time.monotonic(), min(TICK, self.lease / 10))
            )
        connection.close()

    def _do(self, task: PeriodicTask) -> None:
        try:
            task.do()
            task.due = time.monotonic() + task.every
        except database.DOWN as error:  # it is tried again at the next tick, so a short outage costs nothing
            if full := disks.lacks_room(error):
                disks.refusing_writes.set()
            if self._database_up:
                what = "The database's disk is full" if full else "Cannot reach the database"
                logger.warning("%s: %s", what, error)
            self._database_up = False
            connection.close()
        except Exception:
            logger.exception("Housekeeping failed to %s", task.do.__name__.replace("_", " "))
            task.due = time.monotonic() + 1

    def renew(self) -> None:
        if runs := dict(self.worker.runs):
            asked = clock.now()  # the lease counts from here, however late the answer comes
            for attempt_id in leases.renew(runs, self.lease):
                runs[attempt_id].context.slot.lease.renew(asked)

    def watch_leases(self) -> None:
        """Stops the agents whose leases have been given up.

        The supervisors have a timer of their own. This one is for agents that run inside the worker.
        """
        for run in list(self.worker.runs.values()):
            lease = run.context.slot.lease
            if disks.refusing_writes.is_set():  # nobody can take the order over meanwhile
                lease.keep()
            elif lease.given_up and run.recovery.agent_at_work:
                run.context.halt.set("lease")

    def stop_unwanted(self) -> None:
        """Stops the attempts that were cancelled, or have lost their lease."""
        if runs := dict(self.worker.runs):
            for attempt_id in runs.keys() - leases.wanted(runs):
                runs[attempt_id].context.halt.set("cancelled")

    def check_in(self) -> None:
        self.worker.check_in()
        self._database_up = True

    def clear_up(self) -> None:
        """Frees disk space, takes over from dead and silent workers, and ends idle supervisors."""
        worker = self.worker
        worker.workdir.free_disk_space()
        worker.workdir.repositories.drop_idle({run.attempt.job.name for run in list(worker.runs.values())})
        takeover.free_dead_workers()
        takeover.take_over(worker.claimant.job_id, list(worker.runs))
        if worker.busy:
            self._worked = time.monotonic()
        elif time.monotonic() - self._worked > REST_AFTER:
            worker.workdir.rest()

    def put_up_cards(self) -> None:
        for job in Job.objects.filter(cards_due=True):
            put_up_cards(job)

    def test_checks(self) -> None:
        check_tests.try_due(self.worker.claimant.job_id, self._tested)

    def report(self) -> None:
        """Stores the running attempts' logs, progress and cost, where they have changed.

        An attempt is left out the first time that it is seen, so a short one costs no write. Nor does
        one with nothing to show, such as a model before its first answer.
        """
        before, self._reported = self._reported, {}
        for attempt_id, run in list(self.worker.runs.items()):
            self._reported[attempt_id] = None
            if attempt_id in before:
                tail, progress, usage = (
                    run.context.log.tail(TAIL),
                    run.handlers.last_progress,
                    run.handlers.usage,
                )
                self._reported[attempt_id] = news = (tail, progress, astuple(usage))
                if news != before[attempt_id] and (tail or progress or any(astuple(usage))):
                    leases.report(attempt_id, tail, progress, usage)
