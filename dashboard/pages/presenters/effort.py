"""Counts what a wave has run and spent, for the line at the top of its card."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Sum

from coordination.models import Step, Wave
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status

NOT_RUN = (Outcome.RUNNING, Outcome.BROKEN, Outcome.OUTAGE)
OTHER_ENDS = (Status.STUCK, Status.WAIVED, Status.SKIPPED, Status.CANCELLED)


@dataclass(frozen=True)
class Effort:
    orders: int
    attempts: int
    replaced: int  # attempts of orders that have been replaced, which were paid for too
    done: int
    others: str  # the orders that ended otherwise, such as "2 stuck, 1 skipped"
    spent: Decimal
    unpriced: int


def effort_of(wave: Wave) -> Effort:
    """Returns what a wave has run and spent.

    Counting a large wave's attempts would take too long. So it sums each order's count of starts, and takes
    off the few attempts that did not run.
    """
    steps = list(wave.steps.all())
    work = [step for step in steps if step.kind in Step.WORK]
    tried = wave.job.orders.filter(step__in=work, started__gt=0)
    groups = tried.values_list("step", "status").annotate(Count("pk"), Sum("started"))
    orders, attempts = Counter[str](), Counter[str]()
    for _, status, count, started in groups:
        orders[status] += count
        attempts[status] += started
    done = orders[Status.DONE]

    not_run = wave.job.attempts.filter(outcome__in=NOT_RUN)
    by_order = not_run.values_list("order", "order__step", "order__status", "order__started")
    ids = {step.pk for step in work}
    for _, step_id, status, started, count in by_order.annotate(Count("pk")):
        if step_id in ids:  # in the query, this would have the database begin with the orders
            orders[status] -= count == started
            attempts[status] -= count

    del orders[Status.SUPERSEDED]
    replaced = attempts.pop(Status.SUPERSEDED, 0)
    others = ", ".join(f"{orders[status]:,} {status}" for status in OTHER_ENDS if orders[status])
    spent, unpriced = sum((step.spent for step in steps), Decimal(0)), sum(step.unpriced for step in steps)
    return Effort(orders.total(), attempts.total(), replaced, done, others, spent, unpriced)
