"""Finds the orders that a hand-in or a yes can affect, and has only their statuses derived again.

A held order names one order that holds it, in `waits_for`. Nothing can release it before that one moves. It
is then looked at again, and either starts or names another.
"""

from collections.abc import Collection, Sequence

from coordination.db import sql
from coordination.db.bulk import chunks
from coordination.models import Decision, Job, Order
from coordination.orders import statuses, stored
from coordination.queries import progress
from coordination.rules.status import PASSED_OVER, WITH_RESULT

MOST_PASSED_OVER = 20  # with more in a wave, deriving the whole job now and then costs less

# The writers of a wave that wait for these. Those of later waves wait for a yes.
NEXT_WRITERS = """
SELECT o.id FROM coordination_order o
WHERE o.waits_for IN (:orders) AND (SELECT wave_id FROM coordination_step WHERE id = o.step_id) = :wave
"""
# These would rejoin the queue behind every writer that has started, so they move with each.
PASSED_OVER_WRITERS = """
SELECT o.id FROM coordination_order o
WHERE o.job_id = :job AND o.status IN (:statuses) AND o.shared
AND (SELECT wave_id FROM coordination_step WHERE id = o.step_id) = :wave
LIMIT :count
"""


def after_hand_in(job: Job, orders: Sequence[Order]) -> None:
    """Releases the next writers behind these orders of one step. Anything else waits for a yes."""
    writers = [order for order in orders if order.shared]
    if not writers or not statuses.is_incremental(job):
        return
    ids, wave = [order.pk for order in writers], writers[0].step.wave_id
    passed_over = sql.rows(
        PASSED_OVER_WRITERS,
        job=job.pk,
        wave=wave,
        statuses=list(map(str, PASSED_OVER)),
        count=MOST_PASSED_OVER + 1,
    )
    if len(passed_over) > MOST_PASSED_OVER or any(order.status in PASSED_OVER for order in writers):
        statuses.invalidate(job)  # one that drops out changes who is ahead of whom
    elif affected := {pk for (pk,) in [*sql.rows(NEXT_WRITERS, orders=ids, wave=wave), *passed_over]}:
        statuses.refresh_some(job, stored.rows_by_id(affected), moved=ids)


def after_accept(decision: Decision, step_ids: Collection[int]) -> None:
    """Approves the orders of these steps that the decision accepted, and releases what waits for them."""
    job = decision.job
    sources = {name for step in progress.special_steps(job) if step.deferred for name in step.needs}
    if sources and job.steps.filter(name__in=sources, wave__steps__in=step_ids).exists():
        statuses.invalidate(job)  # a step may fan out
    if not statuses.is_incremental(job):
        return

    accepted = Order.objects.filter(latest__approval=decision)
    statuses.mark_approved(accepted.filter(ahead=[], started=1))  # a parent has run twice at least
    # The others, and writers that were accepted earlier and are approved only with those ahead of them.
    results = job.orders.not_approved().filter(status__in=WITH_RESULT, latest__approval__isnull=False)
    rest = list(results.filter(parent=None, superseded=False).values_list("pk", flat=True))
    rows = stored.rows_by_id(rest) + stored.rows_of(Order.objects.filter(waits_for__in=accepted.values("pk")))
    earlier = set(rest).difference(accepted.values_list("pk", flat=True) if rest else ())
    for ids in chunks(earlier):
        rows += stored.rows_of(Order.objects.filter(waits_for__in=ids))
    if rows:
        statuses.refresh_some(job, rows)
