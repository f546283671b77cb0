"""Works out how many of a job's attempts can really run at once."""

from dataclasses import dataclass

from django.db.models import Exists, Max, OuterRef, Q

from coordination.models import Agent, Job, Order, Worker
from coordination.queries import heartbeats
from coordination.rules.status import Status
from coordination.rules.text import counted

GROWING = 0  # the `slots` of a worker that has as many as its jobs ask for
LEAST_SLOTS = 16  # of such a worker


@dataclass(frozen=True)
class Capacity:
    slots: int
    reason: str = ""  # why that is fewer than the job has

    @property
    def notice(self) -> str:
        return self.reason and f"Only {counted(self.slots, 'attempt')} can run at once: {self.reason}"


def of_job(job: Job) -> Capacity:
    """Returns the tightest of the job's own limit, its workers' and its agents'."""
    limits = [Capacity(job.slots), _of_workers(job), _of_agents(job)]
    return min(filter(None, limits), key=lambda limit: limit.slots)


def of_worker(worker: Worker) -> int:
    return grown(worker.job_id) if worker.slots == GROWING else worker.slots


def grown(job_id: int | None) -> int:
    """Returns the slots of a growing worker that takes this job, or every job."""
    jobs = Job.objects.filter(Q(pk=job_id) if job_id else Q(finished_at=None, cancelled=False))
    return max(LEAST_SLOTS, jobs.aggregate(most=Max("slots", default=0))["most"])


def _of_workers(job: Job) -> Capacity | None:
    """Returns the slots of the job's workers, or None if they set no limit."""
    workers = list(heartbeats.serving(job))
    workers = [worker for worker in workers if worker.job_id] or workers  # the others leave it to its own
    if not workers or any(worker.slots == GROWING for worker in workers):
        return None
    slots = sum(worker.slots for worker in workers)
    who = "its worker has" if len(workers) == 1 else f"its {len(workers)} workers have"
    way = "run the plan again with a higher WAVECARD_SLOTS" if workers[0].job_id else "start another worker"
    return Capacity(slots, f"{who} {counted(slots, 'slot')}. For more, {way}.")


def _of_agents(job: Job) -> Capacity | None:
    """Returns the slots of the agents that still have work, or None if one of them has no limit."""
    limited = {agent.pk: agent for agent in job.agents.all() if agent.spec.slots}
    if not limited:
        return None
    to_run = (Status.WAITING, Status.READY, Status.RUNNING)
    steps = job.steps.filter(Exists(Order.objects.filter(step=OuterRef("pk"), status__in=to_run)))
    needed = set(steps.exclude(agent=None).values_list("agent", flat=True))
    if not needed or needed - limited.keys():
        return None
    agents: list[Agent] = [agent for pk, agent in limited.items() if pk in needed]
    shares = " and ".join(f"{agent} {counted(agent.spec.slots or 0, 'slot')}" for agent in agents)
    return Capacity(sum(agent.spec.slots or 0 for agent in agents), f"the plan gives {shares}.")
