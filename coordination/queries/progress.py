"""Says which steps can move by themselves, and which wait for a person."""

from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum

from coordination.db import sql
from coordination.models import Agent, Job, Step, Wave
from coordination.rules.status import Status

# The first order of `step` with a status, or NULL. Sorting as the index `order_next` does keeps PostgreSQL on
# it. For EXISTS or a bare LIMIT it scans the table if its statistics promise an early match, and they go on
# promising that after the step's last such order has gone.
FIRST = """(
    SELECT id FROM coordination_order WHERE step_id = step.id AND status = {}
    ORDER BY urgent DESC, position, id LIMIT 1
)"""
FIRST_READY, FIRST_RUNNING = FIRST.format("'ready'"), FIRST.format("'running'")

HAS_STATUS = (
    f"SELECT 1 FROM coordination_step step WHERE id = :step AND {FIRST.format(':status')} IS NOT NULL"
)
READY_STEPS = f"SELECT * FROM coordination_step step WHERE {FIRST_READY} IS NOT NULL ORDER BY id"
# The steps with a ready or a running order, and whether one runs. One statement finds both kinds, so that an
# order on its way from running to ready is not missed.
ACTIVE_STEPS = f"""
SELECT id, {FIRST_RUNNING} IS NOT NULL FROM coordination_step step
WHERE job_id = :job AND coalesce({FIRST_READY}, {FIRST_RUNNING}) IS NOT NULL
"""


class Blocker(StrEnum):
    STOPPED = "stopped"
    OUTAGE = "outage"
    BUDGET = "budget"


def read_steps(ids: Iterable[int]) -> list[Step]:
    """Returns these steps, each with its job and its agent."""
    return _with_job_and_agent(list(sql.by_id(Step, ids).values()))


def _with_job_and_agent(steps: list[Step]) -> list[Step]:
    """Gives the steps their jobs and agents, and leaves out those that were deleted meanwhile."""
    agents = sql.by_id(Agent, (step.agent_id for step in steps))
    jobs = sql.by_id(Job, (step.job_id for step in steps))  # last: if the job is there, its agents were
    steps = [step for step in steps if step.job_id in jobs]
    for step in steps:
        step.job, step.agent = jobs[step.job_id], agents[step.agent_id] if step.agent_id else None
    return steps


def ready_steps(job_id: int | None = None) -> list[Step]:
    """Returns the steps that have a ready order, in that job or in all."""
    steps = sql.instances(Step, READY_STEPS)
    return _with_job_and_agent([step for step in steps if job_id in (None, step.job_id)])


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


def can_progress(step: Step) -> bool:
    return (not blocker_of(step) and has_status(step, Status.READY)) or has_status(step, Status.RUNNING)


def first_active_wave(job: Job) -> int | None:
    """Returns the first wave in which something can still move. All earlier waves are settled."""
    running = dict(sql.rows(ACTIVE_STEPS, job=job.pk))
    moving = [step for step in read_steps(running) if running[step.pk] or not blocker_of(step)]
    return min((wave.number for wave in sql.by_id(Wave, (s.wave_id for s in moving)).values()), default=None)
