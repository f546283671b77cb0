"""Takes in work that a person did or corrected, which has been through the same checker."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordination.actions import claims
from coordination.actions.hand_in import Work, close
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.db.locking import locked_for
from coordination.errors import Refused
from coordination.models import Attempt, Order, Step
from coordination.orders import statuses, stored, transitions
from coordination.queries import waiting
from coordination.review import reviewers
from coordination.rules.effects import Effect, Extent
from coordination.rules.outcomes import Outcome
from coordination.rules.status import WITH_RESULT
from coordination.rules.text import some
from coordination.team import children


@dataclass(frozen=True)
class Opened:
    """What a person saw when they began. Without `shown`, as from `take`, it may replace agents' work."""

    bases: Sequence[str]
    attempts: int  # that the order had by then
    shown: Extent | None = None


class Overtaken(Refused):
    """The order got another version while the person was at work."""

    def __init__(self, other: Attempt) -> None:
        self.other = other
        who = other.author or f"The agent {other.agent}"
        super().__init__(f"{who} handed in {other.order} after you began, so yours was not taken.")


def ensure_open(order: Order) -> None:
    """Refuses an order that cannot be done by hand now."""
    if order.job.cancelled:
        raise Refused(f"{order.job} was cancelled.")
    if order.superseded:
        raise Refused(f"{order.key} was superseded by a change to the plan. Take it again.")
    if order.step.kind not in Step.WORK:
        raise Refused(f"{order.key} is a {order.step.kind}, which cannot be done by hand.")
    if order.parent_id and not children.awaited(order):
        raise Refused(f"{order.parent} no longer waits for {order.key}. Correct {order.parent} instead.")
    if order.held:
        raise Refused(f"{order.key} waits for {some(waiting.causes(order)) or 'what it starts from'}.")


def admit(order: Order, opened: Opened) -> Effect:
    """Refuses a hand-in that would replace a version, or undo work, which its author has not seen."""
    ensure_open(order)
    if order.attempts.live().exists():
        raise Refused(f"An agent is working on {order.key}. Wait for it, or cancel the order first.")
    newer = order.attempts.filter(number__gt=opened.attempts).exclude(output="").order_by("number")
    passed = newer.filter(outcome__in=[Outcome.DONE, Outcome.IN_REVIEW]) if opened.shown else newer.none()
    if other := (newer.exclude(author="") | passed).last():
        raise Overtaken(other)
    effect = effect_of(order)
    effect.bind(opened.shown)
    return effect


def effect_of(order: Order) -> Effect:
    """Returns what handing in a person's version would do now."""
    had = order.status in WITH_RESULT
    place = f", in place of its {'approved ' * order.approved}result" if had else ""
    extent = Extent(orders=1, undoes=int(had), approved=int(order.approved))
    effect = Effect(f"Hands in your version of {order.key}{place}.", extent)
    forecast = Forecast(order.job)
    effect += forecast.replaced([order]) + forecast.handed_in(order) + forecast.resumed([order])
    if review := reviewers.review_of(order):
        effect += Effect(f"The step's review by {review.agent} is left out: you stand in for it.")
    return effect


def hand_in(order_id: int, opened: Opened, work: Work, author: str) -> tuple[Attempt, Effect]:
    """Replaces whatever the order had, in a new round. The work goes on a card like any output."""
    with locked_for(Order, order_id, durable=True):
        order = Order.objects.select_related("job", "step__wave").get(pk=order_id)
        effect = admit(order, opened)
        if order.started or order.dropped_by_id:
            transitions.reopen(order.job, [order], why=f"It was done by hand, by {author}.")
            order.refresh_from_db(fields=["round", "dropped_by", "confirmed"])
        attempt = Attempt.objects.create(
            job=order.job,
            order=order,
            author=author,
            number=order.started + 1,
            round=order.round,
            bases=opened.bases,
        )
        claims.start(attempt)
        close({attempt: work})
        statuses.refresh_statuses([order], stored.traces_of([order]), *claims.STARTING)
        advance(order.job)
        return attempt, effect
