"""Finds the queues and agents whose orders no live worker would take."""

from collections.abc import Sequence

from django.conf import settings

from coordination.models import Agent, Job, Worker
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


def unserved_notice(job: Job) -> str:
    """Returns a line on the queues whose orders wait for a worker, or "" if there is none."""
    if not (names := unserved(job)):
        return ""
    which = f"the queue{'s' * (len(names) > 1)} {', '.join(names)}"
    return f"No worker serves {which}. Start one with `wavecard worker --queues {','.join(names)}`."


def missing_worker(job: Job) -> str:
    """Returns a line on which worker to start for the job's work, or "" if it waits for none."""
    if notice := unserved_notice(job):
        return notice
    if heartbeats.serves(job):
        return ""
    way = "`wavecard serve`, or run the plan again" if settings.WAVECARD_EMBEDDED else "`wavecard worker`"
    return f"No worker is running. Start one with {way}."


def nobody_runs(job: Job, agent: Agent) -> str:
    """Returns a sentence of warning if the job has live workers, and none of them can run this agent."""
    workers, key = list(heartbeats.serving(job)), heartbeats.agent_key(job, agent.pk)
    able = [worker for worker in workers if worker.serves_queue(agent.queue)]
    if workers and not able:
        return f"No live worker serves {agent}'s queue, {agent.queue}, so the work would wait for one."
    if able and all(key in worker.lacks for worker in able):
        return f"No live worker can run {able[0].lacks[key].removeprefix(f'{job}, ')}"
    return ""
