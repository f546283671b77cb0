"""Takes orders back from workers that have died or fallen silent."""

import logging
from collections.abc import Collection

from coordination.actions import leases
from coordination.db import disks
from coordination.models import Attempt
from workers.processes.runner import end_leftovers
from workers.workdir import dead_workdirs, workdir_names

logger = logging.getLogger(__name__)


def free_dead_workers() -> None:
    """Frees the leases of the workers on this machine that have died."""
    for name in dead_workdirs():
        leases.free(name)


def take_over(job_id: int | None, own: Collection[int]) -> None:
    """Takes back the overdue attempts of that job or of all, apart from those that this worker is running."""
    overdue = leases.overdue().exclude(pk__in=own)
    if not disks.refusing_writes.is_set():  # nobody could have renewed
        leases.expire_patiently(overdue.filter(job=job_id) if job_id else overdue, _fence)


def _fence(attempts: list[Attempt]) -> None:
    """Kills what their workers have on this machine, so that it cannot wake up beside the next attempt."""
    others = Attempt.objects.live().exclude(pk__in=[attempt.pk for attempt in attempts])
    for worker in {attempt.worker for attempt in attempts} - set(others.values_list("worker", flat=True)):
        logger.warning("The worker %s fell silent. Its orders run again.", worker)
        end_leftovers(worker)


def expire_unattended() -> None:
    """Takes back overdue attempts, for a command that runs no orders itself.

    A worker on this machine that only sleeps keeps its own.
    """
    if not disks.database_full():
        free_dead_workers()
        leases.expire_patiently(leases.overdue().exclude(worker__in=workdir_names()))
