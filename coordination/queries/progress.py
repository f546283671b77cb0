"""Says which steps can move by themselves, and which wait for a person."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from enum import StrEnum

from coordination.db import sql
from coordination.models import Agent, Job, Route, Step, Wave
from coordination.models.fields import money
from coordination.rules.status import Status

# The first order of `step` with a status, or NULL. Sorting as the index `order_next` does keeps PostgreSQL on
# it. For EXISTS or a bare LIMIT it scans the table if its statistics promise an early match, and they go on
# promising that after the step's last such order has gone.
FIRST = """(
    SELECT id FROM coordination_order WHERE step_id = step.id AND status = {}
    ORDER BY agent_id, urgent DESC, position, id LIMIT 1
)"""
FIRST_READY = FIRST.format("'ready'")

HAS_STATUS = (
    f"SELECT 1 FROM coordination_step step WHERE id = :step AND {FIRST.format(':status')} IS NOT NULL"
)
READY_STEPS = f"SELECT * FROM coordination_step step WHERE {FIRST_READY} IS NOT NULL ORDER BY id"
READY_STEPS_OF_JOB = READY_STEPS.replace("WHERE", "WHERE job_id = :job AND", 1)
# Whom the ready orders of these steps go to: the id of another agent, or NULL for the step's own.
READY_ROUTES = f"""
SELECT step.id, agent.id FROM coordination_step step
JOIN coordination_agent agent ON agent.job_id = step.job_id
WHERE step.id IN (:steps) AND {FIRST.format("'ready' AND agent_id = agent.id")} IS NOT NULL
UNION ALL SELECT step.id, NULL FROM coordination_step step
WHERE step.id IN (:steps) AND {FIRST.format("'ready' AND agent_id IS NULL")} IS NOT NULL
"""

# A job's orders with a status, and their order in the index `order_status`.
IN_JOB = "coordination_order WHERE job_id = {} AND status = {} AND approved = FALSE"
BY_RANK = "ORDER BY urgent DESC, position, id"
JOB_HAS_STATUS = f"SELECT 1 FROM {IN_JOB.format(':job', ':status')} {BY_RANK} LIMIT 1"

# The routes among which the first active wave is found, and whether each is running. Of the untried orders
# the first will do, since their positions rise with their waves. One statement finds all kinds, so that an
# order on its way from running to ready is not missed.
ACTIVE_ROUTES = f"""
SELECT step_id, agent_id, TRUE FROM {IN_JOB.format(":job", "'running'")}
UNION SELECT step_id, agent_id, FALSE FROM {IN_JOB.format(":job", "'ready'")} AND urgent = TRUE
UNION SELECT step_id, agent_id, FALSE FROM (
    SELECT step_id, agent_id FROM {IN_JOB.format(":job", "'ready'")} AND urgent = FALSE {BY_RANK} LIMIT 1
) untried
"""

# The conditions are those of the partial indexes `step_special` and `order_confirm`.
SPECIAL_STEPS = """
SELECT * FROM coordination_step WHERE job_id = :job AND (piloting OR deferred OR stopped_by > 0)
"""
TO_CONFIRM = """
SELECT 1 FROM coordination_order WHERE job_id = :job AND confirm AND status = 'waiting' AND NOT held LIMIT 1
"""
HAS_ITEMS = "SELECT 1 FROM coordination_item WHERE job_id = :job AND state IN ('open', 'later') LIMIT 1"
AGENTS = "SELECT * FROM coordination_agent WHERE job_id = :job ORDER BY id"
DEAREST = "SELECT max(dearest) FROM coordination_step WHERE job_id = :job"

RouteId = tuple[int, int | None]  # an order's `step_id` and `agent_id`


class Blocker(StrEnum):
    STOPPED = "stopped"
    OUTAGE = "outage"
    BUDGET = "budget"


def read_steps(ids: Iterable[int], job: Job | None = None) -> list[Step]:
    """Returns these steps, each with its job and its agent. A caller that has their job saves a query."""
    return _with_job_and_agent(list(sql.by_id(Step, ids).values()), job)


def _with_job_and_agent(steps: list[Step], job: Job | None = None) -> list[Step]:
    """Gives the steps their jobs and agents, and leaves out those that were deleted meanwhile."""
    agents = sql.by_id(Agent, (step.agent_id for step in steps))
    jobs = {job.pk: job} if job else sql.by_id(Job, (step.job_id for step in steps))
    steps = [step for step in steps if step.job_id in jobs and step.agent_id in (None, *agents)]
    for step in steps:
        step.job, step.agent = jobs[step.job_id], agents[step.agent_id] if step.agent_id else None
    return steps


def read_routes(ids: Collection[RouteId], steps: Iterable[Step]) -> dict[RouteId, Route]:
    """Returns these routes of the steps. Only one to another agent than its step's takes a query."""
    by_id, others = {step.pk: step for step in steps}, sql.by_id(Agent, (other for _, other in ids))
    return {
        (step, other): Route.of(by_id[step], others.get(other or 0)) for step, other in ids if step in by_id
    }


def ready_routes(job_id: int | None = None) -> list[Route]:
    """Returns the routes that have a ready order, in that job or in all."""
    statement = READY_STEPS if job_id is None else READY_STEPS_OF_JOB
    return routes_of(_with_job_and_agent(sql.instances(Step, statement, job=job_id)))


def routes_of(steps: Collection[Step]) -> list[Route]:
    """Returns the routes by which the steps' ready orders go, if they have any."""
    mixed = [step.pk for step in steps if step.mixed]
    ids: list[RouteId] = [(step.pk, None) for step in steps if not step.mixed]
    ids += sql.rows(READY_ROUTES, steps=mixed) if mixed else ()
    return list(read_routes(ids, steps).values())


def special_steps(job: Job) -> list[Step]:
    """Returns the job's steps that run a pilot, fan out or are stopped, in the plan's order."""
    steps = sorted(sql.instances(Step, SPECIAL_STEPS, job=job.pk), key=lambda step: step.position)
    for step in steps:
        step.job = job
    return steps


def agents_of(job: Job) -> list[Agent]:
    return sql.instances(Agent, AGENTS, job=job.pk)


def has_items(job: Job) -> bool:
    """Returns whether an item of the job is pending."""
    return bool(sql.rows(HAS_ITEMS, job=job.pk))


def awaits_confirmation(job: Job) -> bool:
    """Returns whether an order of a `confirm` step waits, and nothing holds it."""
    return bool(sql.rows(TO_CONFIRM, job=job.pk))


def has_unapproved(job: Job, status: Status) -> bool:
    """Returns whether an order of the job has this status and is not approved."""
    return bool(sql.rows(JOB_HAS_STATUS, job=job.pk, status=status.value))


def has_status(step: Step, status: Status) -> bool:
    return bool(sql.rows(HAS_STATUS, step=step.pk, status=status.value))


def blocker_of(route: Route) -> Blocker | None:
    """Returns what keeps the route's ready orders from starting until a person answers, if anything."""
    if route.step.stopped:
        return Blocker.STOPPED
    if route.agent and route.agent.trouble:
        return Blocker.OUTAGE
    return None if affordable(route) else Blocker.BUDGET


def affordable(route: Route, reserved: Decimal = Decimal(0)) -> bool:
    """Returns whether the budget covers another attempt by this route, beside the sum `reserved`."""
    job = route.job
    if job.budget is None or route.agent is None:
        return True
    left: Decimal = job.budget - job.spent - reserved
    return left > 0 if route.reservation is None else left >= route.reservation


def within_budget(job: Job) -> bool:
    """Returns whether the budget covers an attempt of any step, however dear."""
    if job.budget is None:
        return True
    [(dearest,)] = sql.rows(DEAREST, job=job.pk)
    limits = (agent.spec.max_cost or 0 for agent in agents_of(job))
    return bool(job.budget - job.spent > max(map(money, [dearest or 0, *limits])))


def can_progress(step: Step) -> bool:
    free = not all(map(blocker_of, routes_of([step])))
    return (free and has_status(step, Status.READY)) or has_status(step, Status.RUNNING)


def first_active_wave(job: Job) -> int | None:
    """Returns the first wave in which something can still move. All earlier waves are settled."""
    active = sql.rows(ACTIVE_ROUTES, job=job.pk)
    running = {step for step, _, runs in active if runs}
    ids = [(step, other) for step, other, _ in active]
    routes = list(read_routes(ids, read_steps(step for step, _ in ids)).values())
    if any(map(blocker_of, routes)):  # the orders behind a blocked one may be free
        routes += ready_routes(job.pk)
    moving = [route.step for route in routes if route.step.pk in running or not blocker_of(route)]
    return min((wave.number for wave in sql.by_id(Wave, (s.wave_id for s in moving)).values()), default=None)
