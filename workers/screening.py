"""Keeps the summaries and flags of a worker's jobs up to date."""

import logging
import time
from dataclasses import dataclass

from django.db.models import Max

from coordination.actions.screen import catch_up
from coordination.db import database
from coordination.models import Batch, Job
from coordination.queries import progress

logger = logging.getLogger(__name__)

GROWTH = 1.1
BUSY = 0.5  # of a core; Python gives all the threads of a process one
SECONDS = 2  # at a time, so that a worker that is told to stop need not finish a backlog


@dataclass(frozen=True)
class Checkpoint:
    """Where a job stood when nothing was left to do for it."""

    seq: int
    batch: int | None  # its newest


class Load:
    """Tells one thread how much of a core the other threads of its process use."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def since_last_asked(self) -> float:
        at, used = time.monotonic(), time.process_time() - time.thread_time()
        last, self._last = self._last, (at, used)
        return (used - last[1]) / (at - last[0]) if last and at > last[0] else 0


class Screener:
    def __init__(self, job_id: int | None) -> None:
        self._jobs = Job.objects.filter(pk=job_id) if job_id else Job.objects.all()
        self._checkpoints: dict[int, Checkpoint] = {}
        self._load = Load()

    def screen_outputs(self) -> None:
        """Catches up on the jobs that have changed, the latest first."""
        deadline = time.monotonic() + SECONDS
        busy = self._load.since_last_asked() > BUSY
        for pk, seq in self._jobs.order_by("-changed_at").values_list("pk", "seq"):
            if (seconds := deadline - time.monotonic()) <= 0:
                return
            last = self._checkpoints.get(pk)
            if (last is None or last.seq != seq) and (job := self._jobs.filter(pk=pk).first()):
                self._catch_up(job, last, seconds, busy=busy)

    def _catch_up(self, job: Job, last: Checkpoint | None, seconds: float, *, busy: bool) -> None:
        """Catches up on one job, if that is worth it yet.

        Finding out what is new reads all its outputs. So while the job runs, that waits for a new batch or
        for a history that is a tenth longer, and the work stays linear. While the slots keep the process
        `busy`, it waits for a new batch alone, since it would take its time from them.
        """
        now = Checkpoint(job.seq, Batch.objects.filter(wave__job=job).aggregate(newest=Max("pk"))["newest"])
        little = last and last.batch == now.batch and (busy or now.seq < last.seq * GROWTH)
        if little and not job.paused and progress.first_active_wave(job) is not None:
            return
        try:
            if catch_up(job, seconds=seconds):
                self._checkpoints[job.pk] = now
        except database.DOWN:
            raise
        except Exception:  # it must not keep the other jobs from being screened
            logger.exception("Could not screen %s. It is tried again when it changes.", job)
            self._checkpoints[job.pk] = now
