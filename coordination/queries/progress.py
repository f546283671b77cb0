"""Says which steps can move by themselves, and which wait for a person."""

from decimal import Decimal
from enum import StrEnum

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.lookups import IsNull

from coordination.db.prepared import Arg, Prepared
from coordination.models import Job, Order, Step
from coordination.rules.status import Status


class Blocker(StrEnum):
    STOPPED = "stopped"
    OUTAGE = "outage"
    BUDGET = "budget"


def _has(status: Status) -> IsNull:
    """Returns the condition that a step has an order with this status.

    It is not `Exists`, which PostgreSQL may turn into a join that reads all of the step's orders.
    """
    first = Order.objects.filter(step=OuterRef("pk"), status=status).values("step")[:1]
    return IsNull(Subquery(first), False)


_steps = Step.objects.select_related("job", "agent", "wave")
_ready = Prepared(_steps.filter(_has(Status.READY)))
_any = Prepared(
    Order.objects.filter(step=Arg("step"), status=Arg("status", TextField())).values_list("pk")[:1]
)
_active = Prepared(
    _steps.filter(_has(Status.READY) | _has(Status.RUNNING), job=Arg("job")).annotate(
        running=_has(Status.RUNNING)
    )
)


def ready_steps(job_id: int | None = None) -> list[Step]:
    """Returns the steps that have a ready order, in that job or in all."""
    return [step for step in _ready() if job_id in (None, step.job_id)]


def has_status(step: Step, status: Status) -> bool:
    return bool(_any(step=step.pk, status=status))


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
    # One statement finds both kinds, so that an order on its way from running to ready is not missed.
    active = _active(job=job.pk)
    return min((step.wave.number for step in active if step.running or not blocker_of(step)), default=None)
