"""Works out the slots and the budget that apply once a plan is submitted."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from decimal import Decimal

from coordination.db import store
from coordination.models import Job
from coordination.models.fields import money
from coordination.plans.spec import Plan
from coordination.rules.text import counted, dollars


@dataclass(frozen=True)
class Limits:
    slots: int
    budget: Decimal | None
    plan: Plan
    job: Job | None  # as it is before the submit

    def told(self, cost: Decimal | None) -> Iterator[str]:
        """Yields sentences on what will apply, for work of this cost."""
        spent = self.job.spent if self.job else Decimal(0)
        yield self._budget() + (f" {dollars(spent)} is spent." if spent else "")
        if self.budget is not None and cost and spent + cost > self.budget:
            yield "That does not cover this change, so you will be asked to raise it."
        if self.slots != self.plan.slots:
            slots = counted(self.slots, "slot")
            yield f"It keeps the {slots} set on the job, not the plan's {self.plan.slots:,}."
        if self.job and self.job.paused:
            yield "The job stays paused."

    def _budget(self) -> str:
        before = self.job.budget if self.job else self.budget
        if self.budget is None:
            return "There is no budget." if before is None else f"The budget of {dollars(before)} is lifted."
        if self.budget != before:
            earlier = "none" if before is None else dollars(before)
            return f"The budget goes from {earlier} to {dollars(self.budget)}."
        if self.budget == _planned_budget(self.plan):
            return f"The budget is {dollars(self.budget)}."
        planned = "" if self.plan.budget is None else f", not the plan's {dollars(self.plan.budget)}"
        return f"The budget stays at the {dollars(self.budget)} set on the job{planned}."


def limits_after(job: Job | None, plan: Plan) -> Limits:
    """Returns the limits under this plan. What a person set stays until the plan's own value changes."""
    slots, budget = plan.slots, _planned_budget(plan)
    if job:
        before = store.plan(job)
        slots = job.slots if plan.slots == before.slots else slots
        budget = job.budget if plan.budget == before.budget else budget
    return Limits(slots, budget, plan, copy(job))


def _planned_budget(plan: Plan) -> Decimal | None:
    return None if plan.budget is None else money(plan.budget)
