"""Finds what a changed plan puts at stake beyond the orders that it changes."""

from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from coordination.actions.prepare_plan import Submission
from coordination.models import Job, Order, Step
from coordination.orders.matching import Matching
from coordination.rules.queue import QueuePlace
from coordination.rules.reach import Reach, step_of
from coordination.rules.status import WITH_RESULT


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


def affected_results(
    job: Job, submission: Submission, matching: Matching, changing: Sequence[Order]
) -> list[str]:
    """Returns the new ids of the kept results that start from something which comes, goes or is redone.

    `changing` are orders that are kept, but get another output.
    """
    others = {order.pk for order in changing}
    results = {key: o for key, o in matching.kept.items() if o.status in WITH_RESULT and o.pk not in others}
    if not results:
        return []
    steps = {step.pk: step for step in job.steps.select_related("wave")}
    before = [step for step in steps.values() if step.kind in Step.FROM_PLAN and step.current]
    repairs = job.orders.planned().filter(step__in=broken_repairs(job, before, submission, matching.outdated))
    lost = [order for order in [*matching.outdated, *repairs] if order.status in WITH_RESULT]
    mended = {steps[order.step_id].wave.number for order in repairs}

    reach = Reach()
    reach.add_steps(step.id for step in submission.expansion.steps if step.wave in mended)
    for order in [*lost, *changing]:
        reach.add(order.key, order.writes, order.queue_place(steps[order.step_id].wave.number))
    for new in matching.fresh:
        reach.add(new.id, new.writes, QueuePlace.last_in(new.wave))

    planned = {step.id: step for step in submission.expansion.steps}
    places = {key: order.queue_place(planned[step_of(key)].wave) for key, order in results.items()}
    found = []
    for key in sorted(results, key=places.__getitem__):
        order = results[key]
        if reach.reaches([*planned[step_of(key)].needs, *order.needs], order.writes, places[key]):
            reach.add(key, order.writes, places[key])
            found.append(key)
    return found
