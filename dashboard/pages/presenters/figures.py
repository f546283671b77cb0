"""Computes the numbers of a job or of a wave.

Each takes a fixed number of queries, however many orders there are.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from coordination.models import Attempt, Item, Job, Order, Step
from coordination.queries import agent_shares
from coordination.queries.capacity import Capacity, of_job
from coordination.results import reports
from coordination.rules.outcomes import Outcome
from coordination.rules.status import USES_ATTEMPT
from dashboard.pages.presenters.marks import Counts, mark

RECENT = 200  # attempts that the time left is judged by
EXACT = 1000  # orders that have ended. Past this, a share and a plot rest on every nth attempt.


@dataclass(frozen=True)
class Overview:
    job: Job
    state: str
    counts: Counts


def overviews(jobs: Iterable[Job]) -> list[Overview]:
    jobs = list(jobs)
    counts = count_by("job", Order.objects.current().filter(job__in=jobs).counted(*jobs))
    return [Overview(job, reports.state(job), counts[job.pk]) for job in jobs]


def in_steps(job: Job, steps: QuerySet[Step]) -> QuerySet[Order]:
    """Returns the current orders of these steps, without a join for each."""
    return job.orders.filter(superseded=False, step__in=list(steps.filter(kind__in=Step.WORK))).counted(job)


def count_by(column: str, orders: QuerySet[Order]) -> defaultdict[int, Counts]:
    counts: defaultdict[int, Counts] = defaultdict(Counts)
    # Grouped as the index has them, so that nothing is sorted.
    rows = orders.values_list("step", "status", "approved").annotate(count=Count("pk"))
    for group, status, approved, count in rows.values_list(column, "status", "approved", "count"):
        counts[group][mark(status, approved)] += count
    return counts


@dataclass(frozen=True)
class FirstTries:
    tried: int
    passed: int
    exact: bool

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.passed // self.tried if self.tried else 0


def thinned(attempts: QuerySet[Attempt], counts: Counts) -> tuple[QuerySet[Attempt], int]:
    """Returns every nth attempt, and n.

    The index alone says which those are, so the others are never read.
    """
    every = max(math.ceil(counts.ended / EXACT), 1)
    return attempts.alias(rest=F("pk") % every).filter(rest=0), every


def first_tries(attempts: QuerySet[Attempt], counts: Counts) -> FirstTries:
    """Counts the orders that were tried, and those that passed at the first try.

    An attempt that was interrupted or met an outage was no try, and neither is work done by hand.
    """
    attempts, every = thinned(attempts, counts)
    tries = attempts.filter(outcome__in=USES_ATTEMPT, author="", order__step__kind__in=Step.WORK)
    earlier = Attempt.objects.filter(order=OuterRef("order"), pk__lt=OuterRef("pk"), outcome__in=USES_ATTEMPT)
    first = tries.filter(~Exists(earlier), order__superseded=False).exclude(outcome=Outcome.IN_REVIEW)
    totals = first.aggregate(tried=Count("pk"), passed=Count("pk", filter=Q(outcome=Outcome.DONE)))
    return FirstTries(**totals, exact=every == 1)


@dataclass
class Figures:
    job: Job

    @cached_property
    def state(self) -> str:
        return reports.state(self.job)

    @cached_property
    def by_step(self) -> dict[int, Counts]:
        return count_by("step", in_steps(self.job, self.job.steps.all()))

    @cached_property
    def counts(self) -> Counts:
        counts = Counts()
        for these in self.by_step.values():
            counts.update(these)
        return counts

    @cached_property
    def only_step(self) -> str | None:
        """The name of the plan's step, if it has just one."""
        names = self.job.steps.filter(kind=Step.Kind.PLAN, current=True).values_list("name", flat=True)[:2]
        return names[0] if len(names) == 1 else None

    @cached_property
    def first_tries(self) -> FirstTries:
        return first_tries(self.job.attempts.all(), self.counts)

    @cached_property
    def running(self) -> list[Attempt]:
        attempts = self.job.attempts.live().select_related("order", "agent").order_by("pk")
        return list(
            attempts.only("job", "started_at", "progress", "stop", "number", "order__key", "agent__name")
        )

    @cached_property
    def agents(self) -> list[agent_shares.Share]:
        return agent_shares.of_job(self.job)

    @cached_property
    def capacity(self) -> Capacity:
        return of_job(self.job)

    @cached_property
    def items(self) -> list[Item]:
        """What waits for an answer, card by card. An item that was put off comes last on its card."""
        items = self.job.items.pending().select_related("wave").defer("orders", "detail")
        return sorted(items, key=lambda item: (item.wave.number, item.state == Item.State.LATER, item.pk))

    @cached_property
    def causes(self) -> list[tuple[str, int]]:
        failed = self.job.attempts.filter(outcome=Outcome.FAILED).exclude(cause="")
        return list(failed.values_list("cause").annotate(count=Count("pk")).order_by("-count", "cause")[:5])

    @property
    def budget_used(self) -> float:
        return float(min(100 * self.job.spent / self.job.budget, 100)) if self.job.budget else 100

    @cached_property
    def time_left(self) -> timedelta | None:
        """An estimate: the slot time that an order has lately taken, over the slots that the rest can use."""
        left = self.counts["waiting"] + self.counts["ready"] + self.counts["running"]
        ended = self.job.attempts.filter(author="", outcome__in=USES_ATTEMPT).order_by("-pk")
        recent = list(ended.values_list("started_at", "ended_at", "order", "order__subject")[:RECENT])
        orders = {order for _, _, order, subject in recent if subject is None}
        if not (left and orders):
            return None
        spent = sum((end - start for start, end, _, _ in recent if end), timedelta())
        return spent / len(orders) * left / min(self.capacity.slots, left)
