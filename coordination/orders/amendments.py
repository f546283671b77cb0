"""Tells how an order differs from a planned one in its checks or its review.

Those only judge an output. So the order is amended and keeps its work, where any other change supersedes it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.models import Event, Job, Order

if TYPE_CHECKING:
    from coordination.plans.expand import PlannedOrder
    from coordination.plans.expanding.planned_orders import StepRules


@dataclass(frozen=True)
class Amendment:
    """An order that takes on a planned one's checks. If only what it needs was amended, nothing differs."""

    order: Order
    planned: "PlannedOrder"
    added: list[dict[str, Any]]  # the checks that are new, or that name a changed file
    loosened: bool  # a check has gone or changed, so what failed may pass
    new_review: bool  # it was added, changed or removed
    excused: bool = False  # its result is kept without a look


class History:
    """The rules that a job's orders were issued under. Each plan and snapshot is read when first needed."""

    def __init__(self, orders: Iterable[Order]) -> None:
        self._orders = list(orders)
        self._rules: dict[tuple[str, str, str], StepRules | None] = {}

    def same_work(self, order: Order, planned: "PlannedOrder") -> bool:
        """Returns whether the two steps' rules differ in nothing but checks and review."""
        before = self._rules_of(order, planned.step)
        return before is not None and before.work == planned.rules.work

    def amendment(self, order: Order, planned: "PlannedOrder", *, excused: bool) -> Amendment:
        before, after = self._rules_of(order, planned.step), planned.rules
        if before is None:
            return Amendment(order, planned, planned.checks, loosened=True, new_review=True, excused=excused)
        had = self._checks[order.pk]
        same = [c for c in planned.checks if c in had and before.files_of(c) == after.files_of(c)]
        return Amendment(
            order,
            planned,
            added=[check for check in planned.checks if check not in same],
            loosened=any(check not in same for check in had),
            new_review=before.review != after.review,
            excused=excused,
        )

    def _rules_of(self, order: Order, step: str) -> "StepRules | None":
        """Returns the newest of the step's rules that give the order's part of the digest."""
        from coordination.plans.expanding.planned_orders import short_digest

        checks, part = self._checks[order.pk], order.parts.get("checks")
        return next((rules for rules in self._past(step) if short_digest(rules.part(checks)) == part), None)

    def _past(self, step: str) -> Iterator["StepRules"]:
        # Imported here, as they bring in the template library.
        from coordination.plans.expanding.planned_orders import StepRules
        from coordination.plans.paths import Listing

        for version in self._versions:
            if (key := (version.plan, version.source, step)) not in self._rules:
                plan = store.plan(version)
                spec = next((spec for spec in plan.all_steps if spec.id == step), None)
                self._rules[key] = (
                    StepRules(plan, spec, Listing(store.source(version).tree)) if spec else None
                )
            if rules := self._rules[key]:
                yield rules

    @cached_property
    def _versions(self) -> list[Job]:
        submits = Event.objects.filter(job=self._orders[0].job_id, kind="job.submitted").order_by("-seq")
        return [
            Job(plan=data["plan"], source=data["source"]) for data in submits.values_list("data", flat=True)
        ]

    @cached_property
    def _checks(self) -> dict[int, list[dict[str, Any]]]:
        """The orders' checks as the plan gave them. They are not loaded with the orders, since most stay."""
        rows = Order.objects.values_list("pk", "checks")
        return dict(
            row for ids in chunks(order.pk for order in self._orders) for row in rows.filter(pk__in=ids)
        )
