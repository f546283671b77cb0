"""Keeps unreviewed work through a change of its reviewer, although that changes its digest."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING

from coordination.db import store
from coordination.models import Event, Job, Order
from coordination.rules.outcomes import Outcome

if TYPE_CHECKING:
    from coordination.plans.expand import PlannedOrder

NO_VERDICT = (Outcome.RUNNING, Outcome.IN_REVIEW, Outcome.UNREAD)


def finder(orders: Iterable[Order]) -> Callable[["PlannedOrder"], list[Order]]:
    """Returns a function that finds the unreviewed order differing from a planned one only in `review`."""
    by_key = {order.key: order for order in orders if order.latest and order.latest.outcome in NO_VERDICT}
    reviews_of = cache(_reviews)

    def find(planned: "PlannedOrder") -> list[Order]:
        order = by_key.get(planned.id)
        if order is None:
            return []
        same = any(
            planned.parts_with(review) == order.parts for review in reviews_of(order.job_id, planned.step)
        )
        return [order] if same else []

    return find


def _reviews(job_id: int, step_name: str) -> list[object]:
    """Returns that step's `review` in each plan that the job has had."""
    from coordination.plans.expanding.planned_orders import review_terms

    submits = Event.objects.filter(job=job_id, kind="job.submitted").values_list("data", flat=True)
    plans = [store.plan(Job(plan=name)) for name in {data["plan"] for data in submits}]
    return [review_terms(plan, step) for plan in plans for step in plan.steps if step.id == step_name]
