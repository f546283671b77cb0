"""Amends orders, and applies what the changed checks found. The caller, under the lock, advances the job."""

from collections.abc import Collection, Sequence

from coordination.db.bulk import chunks, insert_all, save_all, update_rows
from coordination.db.events import record_event
from coordination.models import Attempt, Check, Job, Order, Step
from coordination.orders import fanout, issuing, transitions
from coordination.orders.amendments import Amendment
from coordination.review import late_checks, rechecks, reviewers
from coordination.review.rechecks import Recheck, RecheckResults
from coordination.rules import seals
from coordination.rules.dependencies import Resolution
from coordination.rules.outcomes import Outcome


def amend(job: Job, amendments: Sequence[Amendment], rechecked: RecheckResults) -> None:
    """Gives the orders their new checks, keeps what passes, and sends back what fails."""
    if not amendments:
        return
    _set_checks(job, amendments)
    _withdraw_checks(job, [*rechecked.passed, *rechecked.untried])
    if passed := {each.attempt.pk: each.attempt.output for each in rechecked.passed if each.checks}:
        record_event(job, "outputs.rechecked", count=len(passed), outputs=passed)
    failed = _loaded([each for each, _ in rechecked.failed])
    late_checks.turn_down(job, {failed[each.attempt.pk]: verdict for each, verdict in rechecked.failed})
    _restore(job, list(_loaded(rechecked.restored).values()))
    for attempt in _loaded(rechecked.untried).values():
        late_checks.issue_check(attempt)
    for attempt in _loaded(rechecked.unread).values():
        reviewers.issue_review(attempt)


def fan_out(job: Job, resolution: Resolution, keep: Collection[str] = ()) -> bool:
    """Issues the next fan-out that is due, and returns whether there was one.

    The workers check the outputs of any order that this amends.
    """
    if matching := fanout.issue_due(job, resolution, keep):
        amend(job, matching.amendments, rechecks.judge(matching.amendments, {}))
    return matching is not None


def _set_checks(job: Job, amendments: Sequence[Amendment]) -> None:
    """Stores the new checks. An order's digest stays as issued, and it stands in for the planned one."""
    rows = (
        [new.checks, new.guarded, new.parts, "" if order.digest == new.digest else new.digest, order.pk]
        for order, new in ((amendment.order, amendment.planned) for amendment in amendments)
    )
    update_rows(Order, ["checks", "guarded", "parts", "kept_for"], rows)
    sealed = issuing.sealed(amendment.order.pk for amendment in amendments)
    record_event(job, "orders.amended", count=len(amendments), seals=sealed)


def _withdraw_checks(job: Job, looked_at: Sequence[Recheck]) -> None:
    """Withdraws what an earlier amendment left to the workers, since this one has taken it over."""
    left = job.orders.unfinished().filter(superseded=False, step__kind=Step.Kind.REVIEW, step__agent=None)
    attempts = {each.attempt.pk for each in looked_at}
    transitions.supersede(job, [order for order in left.light() if order.subject_id in attempts])


def _loaded(these: Sequence[Recheck]) -> dict[int, Attempt]:
    """Reads the attempts again, by id, with their orders as they now stand."""
    attempts = Attempt.objects.select_related("order__job", "order__step__wave").order_by("order__position")
    ids = chunks(each.attempt.pk for each in these)
    return {attempt.pk: attempt for chunk in ids for attempt in attempts.filter(pk__in=chunk)}


def _restore(job: Job, attempts: Sequence[Attempt]) -> None:
    """Makes each draft the output of a new round. It keeps any approval and verdict that it once had."""
    transitions.reopen(job, [attempt.order for attempt in attempts], why=late_checks.AMENDED)
    update_rows(Order, ["turn"], ([each.order.turn or each.pk, each.order_id] for each in attempts))
    for attempt in attempts:
        order = attempt.order
        to_read = reviewers.review_of(order) and not (attempt.author or attempt.approval_id)
        attempt.outcome = Outcome.IN_REVIEW if to_read else Outcome.DONE
        attempt.round, attempt.cause, attempt.reason = order.round + 1, "", ""
        check = Check(
            attempt=attempt, kind=Check.Kind.RE, order_digest=order.digest, output=attempt.output, passed=True
        )
        if not attempt.checks.filter(kind=Check.Kind.RE).exists():
            insert_all([check])
        record_event(
            job,
            "attempt.restored",
            order,
            attempt=attempt.pk,
            round=attempt.round,
            outcome=attempt.outcome,
            reason_seal=seals.seal([attempt.reason]),
            check_seal=seals.seal_of(check, seals.CHECK),
        )
    save_all(attempts, "outcome", "round", "cause", "reason")
