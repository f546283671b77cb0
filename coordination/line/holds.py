"""What can move by itself, and what only a person can let go on."""

from decimal import Decimal
from enum import StrEnum

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.lookups import IsNull

from coordination.models import Job, Order, Step
from coordination.prepared import Arg, Prepared
from coordination.rules.status import Status


class Hold(StrEnum):
    STOPPED = "stopped"
    OUTAGE = "outage"
    BUDGET = "budget"


def _has(status: Status) -> IsNull:
    """Not `Exists`, which PostgreSQL may turn into a join that reads all of the step's orders."""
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
    """Of that job, or of all."""
    return [step for step in _ready() if job_id in (None, step.job_id)]


def has(step: Step, status: Status) -> bool:
    return bool(_any(step=step.pk, status=status))


def hold(step: Step) -> Hold | None:
    if step.stopped:
        return Hold.STOPPED
    if step.agent and step.agent.trouble:
        return Hold.OUTAGE
    return None if affordable(step) else Hold.BUDGET


def affordable(step: Step, reserved: Decimal = Decimal(0)) -> bool:
    job = step.job
    if job.budget is None or step.agent is None:
        return True
    left: Decimal = job.budget - job.spent - reserved
    return left > 0 if step.reservation is None else left >= step.reservation


def moving(step: Step) -> bool:
    return (not hold(step) and has(step, Status.READY)) or has(step, Status.RUNNING)


def frontier(job: Job) -> int | None:
    """The first wave in which something can still move. All the waves before it are settled."""
    # One statement finds both kinds, so that an order on its way from running to ready is not missed.
    active = _active(job=job.pk)
    return min((step.wave.number for step in active if step.running or not hold(step)), default=None)
