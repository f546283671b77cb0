"""Finds a job's outputs by their summaries."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Count, Q

from coordination.db.bulk import chunks
from coordination.models import Attempt, Job, Order, Step, Summary
from coordination.models.orders import OrderQuerySet
from coordination.queries import cases
from coordination.rules import folding
from coordination.rules.status import WITH_RESULT
from coordination.screening import VERSION

# Conditions on an order.
HAS_OUTPUT = Q(status__in=WITH_RESULT)
SUMMARISED = Q(latest__summary__version=VERSION)
SCREENED = SUMMARISED & Q(latest__summary__screened=True)
FLAGGED = Q(latest__summary__severity__isnull=False, latest__marked_fine=None)


@dataclass(frozen=True)
class Coverage:
    """How many outputs there are, and how far their summaries have come."""

    outputs: int = 0
    summarised: int = 0
    screened: int = 0

    @property
    def complete(self) -> bool:
        return self.screened == self.outputs


def with_output(scope: Job | Step) -> OrderQuerySet:
    """Returns the orders whose `latest` attempt is their result. Only those get a summary."""
    return scope.orders.planned().filter(HAS_OUTPUT)


def of_attempts(job: Job, attempt_ids: Iterable[int]) -> Iterator[OrderQuerySet]:
    """Yields, in parts, the orders whose results these attempts are. It finds them by id, without a scan."""
    for ids in chunks(attempt_ids):
        owners = Attempt.objects.filter(pk__in=ids).values_list("order", "job")
        order_ids = [order_id for order_id, job_id in owners if job_id == job.pk]
        yield Order.objects.planned().filter(pk__in=order_ids, latest__in=ids, status__in=WITH_RESULT)


def coverage(orders: OrderQuerySet) -> Coverage:
    """Counts, in one query, the outputs of these orders."""
    summarised, screened = Count("pk", filter=SUMMARISED), Count("pk", filter=SCREENED)
    outputs = orders.filter(HAS_OUTPUT)
    return Coverage(**outputs.aggregate(outputs=Count("*"), summarised=summarised, screened=screened))


def unscreened(orders: OrderQuerySet) -> OrderQuerySet:
    """Keeps the orders that have an output which screening has not got to."""
    return orders.filter(HAS_OUTPUT).exclude(SCREENED)


def flagged(orders: OrderQuerySet, kind: str = "") -> OrderQuerySet:
    return orders.filter(has_flag(kind))


def has_flag(kind: str = "") -> Q:
    """Returns the condition that an order's output has an unanswered flag, of this kind or of any."""
    return HAS_OUTPUT & FLAGGED & (Q(latest__summary__kinds__contains=f" {kind} ") if kind else Q())


def mentions(orders: OrderQuerySet, text: str) -> Q:
    """Returns the condition that the output of one of these orders holds this text, in any case.

    It sees only outputs with a summary. One that is too long for its summary is read from its files.
    """
    wanted = folding.fold(text)
    held = HAS_OUTPUT & Q(latest__summary__body__text__contains=wanted)
    if not Summary.objects.filter(cut=True).exists():  # as usual, which saves a pass over the orders
        return held
    long = dict(orders.filter(HAS_OUTPUT, latest__summary__cut=True).values_list("pk", "latest__output"))
    files = zip(long, cases.texts_of(list(long.values())), strict=True)
    found = [pk for pk, texts in files if wanted in folding.searchable(texts.values())]
    return held | Q(pk__in=found)
