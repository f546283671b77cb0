"""Finds when work becomes ready by time alone. No change marks that moment, so nobody is woken for it."""

from datetime import datetime

from django.db.models import Min

from coordination.models import Agent, Order


def next_due(after: datetime) -> datetime | None:
    """Returns the first later time at which an order's back-off or an agent's pause ends."""
    times = [
        Order.objects.filter(not_before__gt=after).aggregate(first=Min("not_before"))["first"],
        Agent.objects.filter(paused_until__gt=after).aggregate(first=Min("paused_until"))["first"],
    ]
    return min(filter(None, times), default=None)
