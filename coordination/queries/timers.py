"""Finds when work becomes ready by time alone. No change marks that moment, so nobody is woken for it."""

from datetime import datetime

from django.db.models import Min

from coordination.models import Agent, Order
from coordination.rules.rates import START_AHEAD


def next_due(after: datetime) -> datetime | None:
    """Returns the first later time at which an order's back-off ends, or an agent's pause or wait."""
    times = [
        Order.objects.filter(not_before__gt=after).aggregate(first=Min("not_before"))["first"],
        Agent.objects.filter(paused_until__gt=after).aggregate(first=Min("paused_until"))["first"],
    ]
    for turn in ("next_start", "next_request"):
        first = Agent.objects.filter(**{f"{turn}__gt": after + START_AHEAD}).aggregate(at=Min(turn))["at"]
        times.append(first and first - START_AHEAD)
    return min(filter(None, times), default=None)
