"""Finds what a changed plan puts at stake beyond the orders that it changes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db.models import QuerySet

from coordination.actions.prepare_plan import Submission
from coordination.models import Job, Order, Step
from coordination.orders import issuing
from coordination.rules.cells import Index
from coordination.rules.status import WITH_RESULT

Place = tuple[int, float]  # among overlapping writers: a wave, and a turn in it


def broken_repairs(
    job: Job, before: Iterable[Step], submission: Submission, outdated: Sequence[Order]
) -> QuerySet[Step]:
    """Returns the repair steps that the submission makes obsolete.

    A repair mended its wave as it stood on the earlier ones, so it goes when any of those changes.
    """
    waves = {step.id: step.wave for step in submission.expansion.steps}
    losing = {order.step_id for order in outdated}
    changed = [
        min(step.wave.number, waves.get(step.name, step.wave.number))
        for step in before
        if step.pk in losing or waves.get(step.name) != step.wave.number
    ]
    repairs = job.steps.filter(kind=Step.Kind.REPAIR, current=True)
    return repairs.filter(wave__number__gte=min(changed)) if changed else repairs.none()


def affected_results(job: Job, submission: Submission, matching: issuing.Matching) -> list[str]:
    """Returns the new ids of the kept results that start from something which comes, goes or is redone."""
    results = {key: order for key, order in matching.kept.items() if order.status in WITH_RESULT}
    if not results:
        return []
    steps = {step.pk: step for step in job.steps.select_related("wave")}
    before = [step for step in steps.values() if step.kind == Step.Kind.PLAN and step.current]
    repairs = job.orders.planned().filter(step__in=broken_repairs(job, before, submission, matching.outdated))
    lost = [order for order in [*matching.outdated, *repairs] if order.status in WITH_RESULT]
    mended = {steps[order.step_id].wave.number for order in repairs}

    affected = Affected({step.id for step in submission.expansion.steps if step.wave in mended})
    for order in lost:
        affected.add(order.key, order.writes, (steps[order.step_id].wave.number, order.turn or 0))
    for new in matching.fresh:
        affected.add(new.id, new.writes, (new.wave, math.inf))  # it joins its wave's queue last

    planned = {step.id: step for step in submission.expansion.steps}
    step_of = {key: planned[key.partition("/")[0]] for key in results}
    places = {key: (step_of[key].wave, order.turn or 0) for key, order in results.items()}
    found = []
    for key in sorted(results, key=places.__getitem__):
        order = results[key]
        if affected.reaches([*step_of[key].needs, *order.needs], order.writes, places[key]):
            affected.add(key, order.writes, places[key])
            found.append(key)
    return found


@dataclass
class Affected:
    """Steps and orders whose outputs may change, and from which place in the queue on their files may."""

    whole: set[str]  # steps that count as changed, with all their orders
    names: set[str] = field(default_factory=set)
    earliest: dict[str, Place] = field(default_factory=dict)
    writers: Index[Place] = field(default_factory=Index)

    def add(self, key: str, writes: Sequence[str], place: Place) -> None:
        """Counts this order as changed."""
        self.names |= {key, key.partition("/")[0]}
        for pattern in writes:
            self.earliest[pattern] = min(place, self.earliest.get(pattern, place))
            self.writers.put(pattern, self.earliest[pattern])

    def reaches(self, needs: Sequence[str], writes: Sequence[str], place: Place) -> bool:
        """Returns whether an order with these needs, cell and place starts from something changed."""
        if any(need in self.names or need.partition("/")[0] in self.whole for need in needs):
            return True
        return any(ahead < place for pattern in writes for ahead in self.writers.overlapping(pattern))
