"""Applies a changed plan to the readings that have given no verdict yet."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from coordination.db import store
from coordination.db.events import WAVECARD
from coordination.models import Job, Order, Step
from coordination.orders import transitions
from coordination.plans.spec import Plan, ReviewSpec
from coordination.plans.spec.plan import SampleSpec
from coordination.review import batches, reviewers
from coordination.review.tallies import Tally
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status

NO_REVIEW = "The plan no longer asks for a review."
NEW_REVIEWER = "The plan changed its reviewer."


def follow_plan(job: Job, before: Plan) -> None:
    """Issues those readings anew whose reader has changed, and withdraws those that have none now."""
    plan = store.plan(job)
    stale = _stale(job, before, plan)
    transitions.supersede(job, going := [*stale, *_unwanted(job, before, plan)])
    job.steps.filter(pk__in={reading.step_id for reading in going}).update(dearest=None, dearest_by_agent={})
    for reading in stale:
        _replace(job, reading, _reader(reading, plan))


def count(job: Job, plan: Plan, outdated: Iterable[Order]) -> tuple[int, int]:
    """Returns how many readings this plan would issue anew, and how many it would withdraw.

    The readings of `outdated` orders go with those, and are not counted.
    """
    before, going = store.plan(job), {order.pk for order in outdated}

    def staying(readings: Iterable[Order]) -> list[Order]:
        return [each for each in readings if not (each.subject and each.subject.order_id in going)]

    readers = [_reader(reading, plan) for reading in staying(_stale(job, before, plan))]
    unwanted = len(staying(_unwanted(job, before, plan)))
    return len(readers) - readers.count(None), readers.count(None) + unwanted


def added_for_tolerance(job: Job, plan: Plan, outdated: Iterable[Order]) -> Counter[int]:
    """Counts, by wave, the readings that this plan's tolerance adds to the batches that wait.

    That is if all of them are fine. A batch that goes with `outdated` orders is not counted.
    """
    before, added = store.plan(job).sample, Counter[int]()
    if not (plan.sample.tolerance and plan.sample.reviewer) or plan.sample == before:
        return added
    going = {order.pk for order in outdated}
    for batch in batches.waiting(job):
        if not going.issuperset(
            job.orders.unapproved().filter(latest__batch=batch).values_list("pk", flat=True)
        ):
            tally = Tally.of(batch)
            foreseen = max(_left_to_read(tally, before), reviewers.readings_under_way(batch).count())
            added[batch.wave.number] += max(_left_to_read(tally, plan.sample) - foreseen, 0)
    return +added


def _left_to_read(tally: Tally, spec: SampleSpec) -> int:
    """Counts the outputs that the reviewer has yet to find fine to show this tolerance, drawn or not."""
    tally = replace(tally, tolerance=spec.tolerance)
    if not (spec.tolerance and spec.reviewer) or tally.ruled_out:
        return 0
    undrawn = min(tally.inference.to_draw, min(spec.max, tally.size) - tally.batch.drawn)
    return len(reviewers.wanted_for_tolerance(tally, spec.min)) + max(undrawn, 0)


def _stale(job: Job, before: Plan, plan: Plan) -> list[Order]:
    pending = job.orders.unfinished().filter(
        superseded=False, subject__isnull=False, step__agent__isnull=False
    )
    if not pending.exists():  # Django takes long to build the query below
        return []
    pending = pending.exclude(step__kind=Step.Kind.SEARCH)
    pending = pending.exclude(status=Status.STUCK, subject__approval__isnull=False)
    pending = pending.light().select_related("step__agent", "subject__order__step__wave").order_by("position")
    return [reading for reading in pending if _is_stale(reading, before, plan)]


def _unwanted(job: Job, before: Plan, plan: Plan) -> list[Order]:
    """Returns the pending orders of searches and of tests of checks that were asked for on other terms."""
    steps = job.steps.filter(kind__in=[Step.Kind.SEARCH, Step.Kind.CHECK_TEST]).select_related("agent")
    changed = [step for step in steps if _terms(step, before) != _terms(step, plan)]
    pending = job.orders.under_way().filter(step__in=changed, superseded=False)
    return list(pending.light().select_related("subject"))


def _terms(step: Step, plan: Plan) -> object:
    """Returns what a search or a test of checks takes from the plan. None if the plan has lost its step."""
    from coordination.plans.expanding.planned_orders import role

    if (about := next((each for each in plan.all_steps if each.id == step.name.split(":")[1]), None)) is None:
        return None
    agent = plan.agents.get(step.agent.name) if step.agent else None
    tested = (about.review, about.task) if step.kind == Step.Kind.CHECK_TEST else ()
    return agent and role(agent), tested


def _reader(reading: Order, plan: Plan) -> ReviewSpec | None:
    assert reading.subject is not None
    if reading.step.kind == Step.Kind.REVIEW:
        return next(
            (step.review for step in plan.all_steps if step.id == reading.subject.order.step.name), None
        )
    return ReviewSpec(agent=plan.sample.reviewer, ask=plan.sample.ask) if plan.sample.reviewer else None


def _is_stale(reading: Order, before: Plan, plan: Plan) -> bool:
    from coordination.plans.expanding.planned_orders import role

    was, now = _reader(reading, before), _reader(reading, plan)
    if not (was and now) or was.ask != now.ask or now.agent != str(reading.step.agent):
        return True
    old, new = before.agents[was.agent], plan.agents[now.agent]
    if reading.status == Status.RUNNING:  # it is being paid for, so a mere setting does not end it
        return role(old) != role(new)
    return (old, before.timeout, before.attempts) != (new, plan.timeout, plan.attempts)


def _replace(job: Job, reading: Order, reader: ReviewSpec | None) -> None:
    attempt = reading.subject
    assert attempt is not None
    attempt.order.job = job
    if reading.step.kind == Step.Kind.READING:
        reviewers.issue_readings(job, [attempt.sample])
    elif reader is None:
        reviewers.overrule(attempt, Outcome.DONE, "", NO_REVIEW, WAVECARD)
    else:
        if attempt.outcome == Outcome.UNREAD:
            reviewers.overrule(attempt, Outcome.IN_REVIEW, "", NEW_REVIEWER, WAVECARD)
        reviewers.issue_review(attempt)
