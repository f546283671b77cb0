"""Says what an order that is not running waits for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models import Q

from coordination.models import Order, Step
from coordination.queries import progress, rates
from coordination.queries.steps import trials_of
from coordination.rules.outcomes import Outcome
from coordination.rules.status import DROPPED, WITH_RESULT, Status
from coordination.rules.text import counted

MOST = 10


@dataclass(frozen=True)
class Cause:
    text: str  # it follows "waits for"
    order: int | None = None
    wave: int | None = None  # whose card decides it

    def __str__(self) -> str:
        return self.text


def causes(order: Order) -> list[Cause]:
    if order.status == Status.READY:
        return [_why_not_started(order)]
    if order.status == Status.WAITING or (order.held and order.status not in DROPPED):
        return list(islice(_causes(order), MOST))
    return []


def _why_not_started(order: Order) -> Cause:
    """Returns why a ready order has not started."""
    step, wave = order.step, order.step.wave.number
    if order.job.paused:
        return Cause("the job to be resumed")
    if (agent := order.route.agent) and (limit := rates.holding_back(order.job).get(agent)):
        return Cause(f"its turn: the agent {agent} is held to {limit}")
    return {
        progress.Blocker.STOPPED: Cause(f"an answer about the failures that stopped {step}", wave=wave),
        progress.Blocker.OUTAGE: Cause(f"the agent {order.route.agent} to work again", wave=wave),
        progress.Blocker.BUDGET: Cause("a larger budget", wave=wave),
        None: Cause("a free slot"),
    }[progress.blocker_of(order.route)]


def _causes(order: Order) -> Iterator[Cause]:
    """Yields what a waiting order waits for."""
    step, wave = order.step, order.step.wave.number
    unapproved = order.job.orders.planned().filter(approved=False).exclude(status__in=DROPPED).light()
    awaited = unapproved.needed_by(order)
    for other in awaited.exclude(step__name__in=step.needs).order_by("position")[:MOST]:
        yield _approval(other)
    for needed in order.job.steps.filter(name__in=step.needs).select_related("wave").order_by("position"):
        left = awaited.filter(step=needed)
        if (count := left.count()) == 1:
            yield _approval(left.get())
        elif count:
            yield Cause(f"{counted(count, 'order')} of {needed} to be approved", wave=needed.wave.number)
        elif needed.deferred and (needed.issued_from is None or needed.problem):
            yield Cause(f"the orders of {needed} to be issued", wave=needed.wave.number)
    if order.held and (writer := _writer_ahead(order)):
        yield Cause(f"{writer}, which writes the same files first and is {writer.status}", writer.pk)
    for repair in unapproved.filter(step__kind=Step.Kind.REPAIR, step__wave__number__lt=wave):
        yield _approval(repair)
    if step.piloting and not order.pilot:
        what = (
            f"an alternative of {step} to be picked"
            if trials_of(step)
            else f"the pilot of {step} to be accepted"
        )
        yield Cause(what, wave=wave)
    if order.parent and order.held:
        yield Cause(f"{order.parent} to end its attempt", order.parent_id)
    if order.latest and order.latest.outcome == Outcome.IN_REVIEW:
        yield Cause("its review", order.latest.readings.values_list("pk", flat=True).last())
    for child in order.children.current().unfinished().light()[:MOST]:
        yield Cause(f"its child {child}, which is {child.status}", child.pk)
    if order.confirm and not order.held:
        yield Cause("a person to confirm it", wave=wave)


def _approval(other: Order) -> Cause:
    return Cause(f"{other} to be approved (it is {other.status})", other.pk)


def _writer_ahead(order: Order) -> Order | None:
    """Returns the first order in the queue for these files that has not let the next one go."""
    if not order.shared:
        return None
    wave = order.step.wave.number
    earlier = Q(step__wave__number__lt=wave, approved=False)
    beside = Q(step__wave__number=wave) & ~Q(status__in=WITH_RESULT, held=False)
    queue = order.job.orders.effective().filter(earlier | beside, shared=True).light()
    queue = queue.exclude(status__in=[Status.STUCK, *DROPPED])
    for other in sorted(queue.select_related("step__wave"), key=lambda o: o.queue_place(o.step.wave.number)):
        if other == order:
            break
        if other.key not in order.needs and other.cell.overlaps(order.cell):
            return other
    return None
