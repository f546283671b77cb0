"""Works out how many of a job's attempts can really run at once."""

from dataclasses import dataclass, replace

from django.db.models import Exists, Max, OuterRef, Q

from coordination.models import Agent, Job, Order, Route, Step, Worker
from coordination.plans.spec import Plan
from coordination.plans.spec.agents import DEFAULT_QUEUE
from coordination.queries import heartbeats, progress, rates
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status
from coordination.rules.text import counted

GROWING = 0  # the `slots` of a worker that has as many as its jobs ask for
LEAST_SLOTS = 16  # of such a worker


@dataclass(frozen=True)
class Capacity:
    slots: int
    reason: str = ""  # why that is fewer than the job has
    pace: str = ""  # which outages, and limits for a minute, hold its work back

    @property
    def notice(self) -> str:
        fewer = self.reason and f"Only {counted(self.slots, 'attempt')} can run at once: {self.reason}"
        return f"{fewer} {self.pace}".strip()


def of_job(job: Job) -> Capacity:
    """Returns the tightest of the job's own limit, its workers' and its agents'."""
    held = rates.holding_back(job).items()
    limits = [f"The agent {agent} is held to its limit of {limit}." for agent, limit in held]
    pace = " ".join([*outage_notices(job), *limits])
    return replace(_tightest(job.slots, job, _routes_with_work(job)), pace=pace)


def outage_notices(job: Job) -> list[str]:
    """Returns a line for each agent whose work waits out an outage that is not on the card yet."""
    down = [agent for agent in progress.agents_of(job) if agent.outages and not agent.trouble]
    if not down or job.paused or job.cancelled:
        return []
    needed = {route.agent for route in _routes_with_work(job)}
    causes = job.attempts.filter(outcome=Outcome.OUTAGE).values_list("cause", flat=True)
    return [
        f"{causes.filter(agent=agent).latest('pk')}, so the agent {agent} waits and tries again."
        for agent in down
        if agent in needed
    ]


def of_plan(plan: Plan, slots: int, job: Job | None) -> Capacity:
    """Returns the same for a plan that is yet to be submitted, to this job or as a new one."""
    names = {plan.sample.reviewer, *(name for step in plan.all_steps for name in step.agents)}
    names |= {step.review.agent for step in plan.steps if step.review}
    agents = [Agent(name=name, settings=spec.dump()) for name, spec in plan.agents.items() if name in names]
    unsaved = [Route(Step(job_id=job.pk if job else None), agent) for agent in agents]
    return _tightest(slots, job, unsaved)


def _tightest(slots: int, job: Job | None, routes: list[Route]) -> Capacity:
    limits = [Capacity(slots), _of_workers(job, routes), _of_agents(routes)]
    return min(filter(None, limits), key=lambda limit: limit.slots)


def of_worker(worker: Worker) -> int:
    return grown(worker.job_id) if worker.slots == GROWING else worker.slots


def grown(job_id: int | None) -> int:
    """Returns the slots of a growing worker that takes this job, or every job."""
    jobs = Job.objects.filter(Q(pk=job_id) if job_id else Q(finished_at=None, cancelled=False))
    return max(LEAST_SLOTS, jobs.aggregate(most=Max("slots", default=0))["most"])


def _routes_with_work(job: Job) -> list[Route]:
    """Returns the job's routes that still have orders for an agent."""
    to_run = (Status.WAITING, Status.READY, Status.RUNNING)
    steps = job.steps.filter(Exists(Order.objects.filter(step=OuterRef("pk"), status__in=to_run)))
    own = list(steps.exclude(agent=None).select_related("agent").order_by("agent"))
    mixed = Order.objects.filter(step__in=[step for step in own if step.mixed], status__in=to_run)
    ids: list[progress.RouteId] = [(step.pk, None) for step in own if not step.mixed]
    return list(progress.read_routes([*ids, *mixed.values_list("step", "agent").distinct()], own).values())


def _of_workers(job: Job | None, routes: list[Route]) -> Capacity | None:
    """Returns the slots of the workers that serve any of these routes, or None if they set no limit."""
    workers = [worker for worker in heartbeats.serving(job) if not routes or any(map(worker.serves, routes))]
    workers = [worker for worker in workers if worker.job_id] or workers  # the others leave it to its own
    if not workers or any(worker.slots == GROWING for worker in workers):
        return None
    slots = sum(worker.slots for worker in workers)
    who = "its worker has" if len(workers) == 1 else f"its {len(workers)} workers have"
    queues = sorted({route.queue for route in routes if route.queue})
    if workers[0].job_id:
        way = "run the plan again with a higher WAVECARD_SLOTS"
    elif queues in ([], [DEFAULT_QUEUE]):
        way = "start another worker"
    else:
        way = f"start another worker with --queues {','.join(queues)}"
    return Capacity(slots, f"{who} {counted(slots, 'slot')}. For more, {way}.")


def _of_agents(routes: list[Route]) -> Capacity | None:
    """Returns the slots of these routes' agents, or None if one of them has no limit."""
    agents = [route.agent for route in routes if route.agent]
    slots = {agent.name: agent.slots or 0 for agent in agents}
    if not slots or not all(slots.values()):
        return None
    if narrowed := " and ".join(sorted({agent.name for agent in agents if agent.width})):
        why = f"the provider of {narrowed} said that requests came too fast (429)."
        return Capacity(sum(slots.values()), f"{why} More run again as answers come.")
    shares = " and ".join(f"{agent} {counted(count, 'slot')}" for agent, count in slots.items())
    return Capacity(sum(slots.values()), f"the plan gives {shares}.")
