"""What can move by itself, and what only a person can let go on."""

from decimal import Decimal
from enum import StrEnum

from django.db.models import Exists, OuterRef, Q, QuerySet

from coordination.models import Job, Order, Step
from coordination.rules.status import Status


class Hold(StrEnum):
    STOPPED = "stopped"
    OUTAGE = "outage"
    BUDGET = "budget"


def _has(status: Status) -> Exists:
    return Exists(Order.objects.filter(step=OuterRef("pk"), status=status))


_ready = Step.objects.filter(_has(Status.READY))


def ready_steps() -> QuerySet[Step]:
    return _ready.select_related("job", "agent", "wave")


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
    left = job.budget - job.spent - reserved
    return left > 0 if step.reservation is None else left >= step.reservation


def moving(step: Step) -> bool:
    statuses = [Status.RUNNING] if hold(step) else [Status.READY, Status.RUNNING]
    return step.orders.filter(status__in=statuses).exists()


def frontier(job: Job) -> int | None:
    """The first wave in which something can still move. All the waves before it are settled."""
    # One statement, so that an order that is between running and ready cannot be missed by both halves.
    steps = Step.objects.filter(job=job).annotate(ready=_has(Status.READY), running=_has(Status.RUNNING))
    active = steps.filter(Q(ready=True) | Q(running=True)).select_related("job", "agent", "wave")
    return min((step.wave.number for step in active if step.running or not hold(step)), default=None)
