"""Applies what follows from ended attempts of a step: for their orders, their agent and their job."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from coordination.advance import advance
from coordination.cards import questions
from coordination.models import Attempt, Order, Step
from coordination.orders import circuit_breakers, releasing, statuses, stored
from coordination.queries import progress
from coordination.review import reviewers, searches
from coordination.rules.outcomes import Ending, Outcome
from coordination.rules.status import Status, interruptions
from coordination.team import children, improving


def follow_up(step: Step, endings: Mapping[Attempt, Ending]) -> None:
    """Updates the orders of these ended attempts, and advances the job if more can have changed."""
    orders = [attempt.order for attempt in endings]
    unusual = [_apply_ending(attempt, ending, len(endings)) for attempt, ending in endings.items()]
    traces = stored.traces_of(orders)
    for order in orders:
        order.urgent = True
    statuses.refresh_statuses(orders, traces, "urgent")
    for attempt in endings:
        if attempt.outcome == Outcome.INTERRUPTED and attempt.order.status == Status.READY:
            _back_off(attempt.order, interruptions(traces[attempt.order_id]))

    # A second look, at a result or by the checker, may take back an output that others have started from.
    seen = [o.subject for o in orders if o.subject and (o.replay or o.subject.outcome == Outcome.DONE)]
    subjects = [_pass_on(attempt) for attempt in endings]
    unusual += [attempt.outcome in (Outcome.FAILED, Outcome.UNREAD) for attempt in seen]
    unusual += [searches.stop_if_broken(attempt) for attempt in endings]
    read = step.kind == Step.Kind.READING and any(subjects)  # an item may list what it turned down
    settling = [subject or order for subject, order in zip(subjects, orders, strict=True)]
    if any(unusual) or read or any(map(_displaced, filter(None, subjects))):
        advance(step.job, by_worker=True)
        return
    due = _may_have_settled(settling, step)
    releasing.after_hand_in(step.job, settling)
    if due and not _goes_on_by_itself(settling[0].step, step):
        advance(step.job, whole=False, by_worker=True)


def _apply_ending(attempt: Attempt, ending: Ending, together: int) -> bool:
    """Adds to the evidence what the ending calls for. Returns whether more than its order has changed."""
    order = attempt.order
    agent_changed = circuit_breakers.track_agent(attempt, ending, together)
    if attempt.spawned:
        children.release(attempt)
    if (improve := improving.spec_of(order)) and attempt.outcome == Outcome.YIELDED:
        improving.issue_lanes(attempt, improve)
    asking = attempt.outcome == Outcome.ASKED and not questions.answer_again(attempt)
    displaced = attempt.bases != order.bases or attempt.outcome in (Outcome.CONFLICT, Outcome.CANCELLED)
    return bool(agent_changed or improve or asking or displaced or order.held)


def _displaced(order: Order) -> bool:
    """Returns whether what a reviewed order starts from has changed while it was being read."""
    return order.held or (order.latest is not None and order.latest.bases != order.bases)


def _back_off(order: Order, times: int) -> None:
    """Delays an interrupted order's next attempt, twice as long each time."""
    if times:  # none, if it has got a new round meanwhile
        order.not_before = timezone.now() + timedelta(seconds=2 ** (times - 1))
        order.save(update_fields=["not_before"])


def _pass_on(attempt: Attempt) -> Order | None:
    """Passes the outcome on to the order's step, reviewer and parent.

    For a reading that has ended, it returns the order that was read.
    """
    order = attempt.order
    circuit_breakers.track_failures(order, attempt.cause)
    if attempt.outcome == Outcome.IN_REVIEW:
        reviewers.issue_review(attempt)
    elif order.parent_id and attempt.outcome == Outcome.DONE and (improve := improving.spec_of(order)):
        improving.evaluated(attempt, improve)
    if order.parent:
        statuses.refresh_status(order.parent)
    return reviewers.conclude(order) if order.subject_id else None


def _may_have_settled(orders: Sequence[Order], step: Step) -> bool:
    """Returns whether these hand-ins can have settled a step, or left it waiting for its next writer."""
    own = orders[0].step
    if any(order.shared and order.status not in (Status.READY, Status.WAITING) for order in orders):
        return not progress.has_status(own, Status.READY) or not progress.can_progress(own)
    return not any(progress.can_progress(each) for each in {step, own})


def _goes_on_by_itself(own: Step, step: Step) -> bool:
    """Returns whether a pass would find nothing to do: the wave goes on, and nothing calls for a person."""
    job = step.job
    plain = all(each.kind in (Step.Kind.PLAN, Step.Kind.REVIEW) and not each.piloting for each in {own, step})
    if not plain or any(map(progress.blocker_of, progress.routes_of({own, step}))):
        return False
    if not (statuses.is_incremental(job) and progress.within_budget(job)):
        return False
    if progress.has_items(job) or progress.awaits_confirmation(job):
        return False
    active = progress.first_active_wave(job)
    return active is not None and active <= own.wave.number
