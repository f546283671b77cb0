"""Estimates what orders will cost, from what their kind has cost so far."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal

from django.db.models import Count, Q, QuerySet, Sum

from coordination.models import Attempt, Job, Step
from coordination.rules.status import USES_ATTEMPT
from coordination.rules.text import dollars


def per_order(step: Step) -> Decimal | None:
    """Returns the step's mean cost, with its retries and reviews.

    Before the step has run, it is that of its agent's other steps.
    """
    readings = step.kind not in Step.WORK
    cost, orders = _totals(Attempt.objects.filter(order__step=step), readings=readings)
    if not orders:
        return _mean(Attempt.objects.filter(agent=step.agent_id), readings=readings)
    readers = Step.objects.filter(job=step.job_id, kind__in=[Step.Kind.REVIEW, Step.Kind.READING])
    reviews = Attempt.objects.filter(order__step__in=readers, order__subject__order__step=step)
    return (cost + _totals(reviews)[0]) / orders


def per_order_of_agent(agent_id: int) -> Decimal | None:
    """Returns the agent's mean over all its steps, for a step that the job does not have yet."""
    return _mean(Attempt.objects.filter(agent=agent_id))


def _mean(attempts: QuerySet[Attempt], *, readings: bool = False) -> Decimal | None:
    cost, orders = _totals(attempts, readings=readings)
    return cost / orders if orders else None


def _totals(attempts: QuerySet[Attempt], *, readings: bool = False) -> tuple[Decimal, int]:
    """Returns what agents' attempts of a known cost have cost, and how many orders or readings they tried."""
    tried = Q(outcome__in=USES_ATTEMPT, order__subject__isnull=not readings)
    priced = attempts.filter(author="").exclude(cost=None)
    totals = priced.aggregate(cost=Sum("cost"), orders=Count("order", distinct=True, filter=tried))
    return Decimal(totals["cost"] or 0), totals["orders"]


def estimate(step_ids: Iterable[int]) -> Decimal | None:
    """Returns the cost of one order for each time that a step is named, or None if that is unknown."""
    counts = Counter(step_ids)
    return total(
        {step: counts[step.pk] for step in Step.objects.filter(pk__in=counts).select_related("agent")}
    )


def total(counts: Mapping[Step, int], price: Callable[[Step], Decimal | None] = per_order) -> Decimal | None:
    """Returns the cost of so many orders of each step. A command is free until it has reported a cost."""
    amount = Decimal(0)
    for step, count in counts.items():
        mean = price(step)
        if mean is None and not (step.agent is None or step.agent.spec.command):
            return None
        amount += (mean or 0) * count
    return amount


def at_cost(amount: Decimal | None) -> str:
    """Returns the end of a sentence that says what yes starts."""
    if amount is None:
        return ", at a cost that is not known yet"
    return f", for about {dollars(amount)}" if amount else ""


def past_budget(job: Job, amount: Decimal | None) -> str:
    """Returns a sentence of warning if the amount would pass the budget."""
    if job.budget is None or amount is None or job.spent + amount <= job.budget:
        return ""
    left = max(job.budget - job.spent, Decimal(0))
    return f" The budget has {dollars(left)} left, so you will be asked again."
