"""Work that a person did or corrected, which has been through the same checker."""

from collections.abc import Sequence

from coordination.errors import Refused
from coordination.gate import change
from coordination.line import claims, rounds, standing
from coordination.line.advance import advance
from coordination.line.handin import Work, close
from coordination.models import Attempt, Order
from coordination.team import children


def ensure_open(order: Order) -> None:
    if order.job.cancelled:
        raise Refused(f"{order.job} was cancelled.")
    if order.superseded:
        raise Refused(f"{order.key} was superseded by a change to the plan. Take it again.")
    if order.step.kind not in order.step.WORK:
        raise Refused(f"{order.key} is a {order.step.kind}, which cannot be done by hand.")
    if order.parent_id and not children.awaited(order):
        raise Refused(f"{order.parent} no longer waits for {order.key}. Correct {order.parent} instead.")
    if order.held:
        raise Refused(f"{order.key} waits for something that is not approved yet.")


def hand_in(order_id: int, bases: Sequence[str], work: Work, author: str) -> Attempt:
    """It takes the place of whatever the order had, in a new round, and goes on a card like any output."""
    with change(durable=True):
        order = Order.objects.select_related("job", "step__wave").get(pk=order_id)
        ensure_open(order)
        if order.attempts.live().exists():
            raise Refused(f"An agent is working on {order.key}. Wait for it, or cancel the order first.")
        if order.started or order.dropped_by_id:
            rounds.reopen(order.job, [order], why=f"It was done by hand, by {author}.")
            order.refresh_from_db(fields=["round", "dropped_by", "confirmed"])
        attempt = Attempt.objects.create(
            job=order.job,
            order=order,
            author=author,
            number=order.started + 1,
            round=order.round,
            bases=bases,
        )
        claims.start(attempt)
        close({attempt: work})
        standing.restate_each([order], standing.traces_of([order]), *claims.STARTING)
        advance(order.job)
        return attempt
