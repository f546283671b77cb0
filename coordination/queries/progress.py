"""Says which steps can move by themselves, and which wait for a person."""

from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum

from coordination.db import sql
from coordination.models import Agent, Job, Step, Wave
from coordination.models.fields import money
from coordination.rules.status import Status

# The first order of `step` with a status, or NULL. Sorting as the index `order_next` does keeps PostgreSQL on
# it. For EXISTS or a bare LIMIT it scans the table if its statistics promise an early match, and they go on
# promising that after the step's last such order has gone.
FIRST = """(
    SELECT id FROM coordination_order WHERE step_id = step.id AND status = {}
    ORDER BY urgent DESC, position, id LIMIT 1
)"""
FIRST_READY = FIRST.format("'ready'")

HAS_STATUS = (
    f"SELECT 1 FROM coordination_step step WHERE id = :step AND {FIRST.format(':status')} IS NOT NULL"
)
READY_STEPS = f"SELECT * FROM coordination_step step WHERE {FIRST_READY} IS NOT NULL ORDER BY id"
READY_STEPS_OF_JOB = READY_STEPS.replace("WHERE", "WHERE job_id = :job AND", 1)

# A job's orders with a status, and their order in the index `order_status`.
IN_JOB = "coordination_order WHERE job_id = {} AND status = {} AND approved = FALSE"
BY_RANK = "ORDER BY urgent DESC, position, id"
JOB_HAS_STATUS = f"SELECT 1 FROM {IN_JOB.format(':job', ':status')} {BY_RANK} LIMIT 1"

# The steps among which the first active wave is found, and whether each is running. Of the untried orders the
# first will do, since their positions rise with their waves. One statement finds all kinds, so that an order
# on its way from running to ready is not missed.
ACTIVE_STEPS = f"""
SELECT step_id, TRUE FROM {IN_JOB.format(":job", "'running'")}
UNION SELECT step_id, FALSE FROM {IN_JOB.format(":job", "'ready'")} AND urgent = TRUE
UNION SELECT step_id, FALSE FROM (
    SELECT step_id FROM {IN_JOB.format(":job", "'ready'")} AND urgent = FALSE {BY_RANK} LIMIT 1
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


def ready_steps(job_id: int | None = None) -> list[Step]:
    """Returns the steps that have a ready order, in that job or in all."""
    statement = READY_STEPS if job_id is None else READY_STEPS_OF_JOB
    return _with_job_and_agent(sql.instances(Step, statement, job=job_id))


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


def blocker_of(step: Step) -> Blocker | None:
    """Returns what keeps the step's ready orders from starting until a person answers, if anything."""
    if step.stopped:
        return Blocker.STOPPED
    if step.agent and step.agent.trouble:
        return Blocker.OUTAGE
    return None if affordable(step) else Blocker.BUDGET


def affordable(step: Step, reserved: Decimal = Decimal(0)) -> bool:
    """Returns whether the budget covers another attempt of the step, beside the sum `reserved`."""
    job = step.job
    if job.budget is None or step.agent is None:
        return True
    left: Decimal = job.budget - job.spent - reserved
    return left > 0 if step.reservation is None else left >= step.reservation


def within_budget(job: Job) -> bool:
    """Returns whether the budget covers an attempt of any step, however dear."""
    if job.budget is None:
        return True
    [(dearest,)] = sql.rows(DEAREST, job=job.pk)
    limits = (agent.spec.max_cost or 0 for agent in agents_of(job))
    return bool(job.budget - job.spent > max(map(money, [dearest or 0, *limits])))


def can_progress(step: Step) -> bool:
    return (not blocker_of(step) and has_status(step, Status.READY)) or has_status(step, Status.RUNNING)


def first_active_wave(job: Job) -> int | None:
    """Returns the first wave in which something can still move. All earlier waves are settled."""
    active = sql.rows(ACTIVE_STEPS, job=job.pk)
    running = {pk for pk, runs in active if runs}
    steps = read_steps(pk for pk, _ in active)
    if any(map(blocker_of, steps)):  # the orders behind a blocked one may be free
        steps += ready_steps(job.pk)
    moving = [step for step in steps if step.pk in running or not blocker_of(step)]
    return min((wave.number for wave in sql.by_id(Wave, (s.wave_id for s in moving)).values()), default=None)
