"""Finds the queues whose orders no live worker would take."""

from collections.abc import Sequence

from django.conf import settings

from coordination.models import Job, Worker
from coordination.plans.spec.agents import DEFAULT_QUEUE
from coordination.queries import heartbeats, progress


def unserved(job: Job | None = None, workers: Sequence[Worker] | None = None) -> list[str]:
    """Returns the queues in which this job, or any, has ready orders that wait for a worker.

    Where a job has no worker at all, a queue is left out if the usual command would serve it.
    """
    workers = list(heartbeats.alive()) if workers is None else workers
    queues = set()
    for route in progress.ready_routes(job.pk if job else None):
        if route.queue is None or route.job.paused or any(worker.serves(route) for worker in workers):
            continue
        usual = settings.WAVECARD_EMBEDDED or route.queue == DEFAULT_QUEUE
        if not usual or any(worker.job_id in (None, route.job.pk) for worker in workers):
            queues.add(route.queue)
    return sorted(queues)
