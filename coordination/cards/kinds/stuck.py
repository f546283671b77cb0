"""Yields the items about stuck orders: failure, conflict and question."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from django.db.models import F, QuerySet

from coordination.cards import questions as asked
from coordination.cards.kinds.spec import ItemSpec
from coordination.db.bulk import chunks
from coordination.models import Attempt, Item, Job, Order, Step
from coordination.plans.spec.sandbox import REFUSED
from coordination.queries import progress
from coordination.review.batches import pilot_settled, settled_waves
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status
from coordination.rules.text import counted, listed

GROUPS = 5  # per wave, so that a card stays short; the rarest causes share the last
VARIOUS = "Various other causes"


def failures(job: Job) -> Iterator[ItemSpec]:
    if not progress.has_unapproved(job, Status.STUCK):
        return
    stuck = _stuck(job).exclude(latest__outcome__in=[Outcome.ASKED, Outcome.CONFLICT])
    stuck = stuck.exclude(step__kind=Step.Kind.TRIAL, parent=None)  # those count against their alternative
    up = job.items.pending().filter(kind=Item.Kind.FAILURE).values_list("topic", "orders")
    topic_of = {key: topic for topic, keys in up for key in keys}

    def cause_of(order: Order) -> str:
        """Returns the order's group. Rare causes stay together, or one answer would withdraw another item."""
        return (
            VARIOUS if topic_of.get(order.key) == VARIOUS else _latest(order).cause or "The attempts failed"
        )

    for orders in _grouped(_due(job, stuck, topic_of), lambda order: str(order.step.wave_id)).values():
        by_cause = _grouped(orders, cause_of)
        groups = sorted(by_cause.items(), key=lambda group: (group[0] == VARIOUS, -len(group[1])))
        if len(groups) > GROUPS:
            rare = {order for _, group in groups[GROUPS - 1 :] for order in group}
            groups[GROUPS - 1 :] = [(VARIOUS, [order for order in orders if order in rare])]
        for cause, group in groups:
            yield _failure(cause, group)


def conflicts(job: Job) -> Iterator[ItemSpec]:
    if not progress.has_unapproved(job, Status.STUCK):
        return
    stuck = _stuck(job).filter(latest__outcome=Outcome.CONFLICT)
    for orders in _grouped(stuck, lambda order: str(order.step.wave_id)).values():
        yield ItemSpec(
            Item.Kind.CONFLICT,
            orders[0].step.wave,
            "",
            orders,
            title=f"{counted(len(orders), 'output')} started from files that have changed since.",
            detail=_latest(orders[0]).reason,
            answers=["redo", "keep-earlier", "keep-later"],
        )


def questions(job: Job) -> Iterator[ItemSpec]:
    """Yields an item for each question, but only a few open ones for each card.

    The others come up as those are answered or put off.
    """
    if not progress.has_unapproved(job, Status.STUCK):
        return
    stuck = _stuck(job).filter(latest__outcome=Outcome.ASKED)
    by_topic = _grouped(stuck, lambda order: asked.topic(_latest(order).reason))
    up = dict(job.items.pending().filter(kind=Item.Kind.QUESTION).values_list("topic", "state"))
    taken: Counter[int] = Counter()
    for topic, orders in sorted(by_topic.items(), key=lambda group: group[0] not in up):
        wave = orders[0].step.wave
        taken[wave.pk] += up.get(topic) != Item.State.LATER
        if topic in up or taken[wave.pk] <= GROUPS:
            yield _question(topic, orders)


def _question(topic: str, orders: Sequence[Order]) -> ItemSpec:
    step = orders[0].step
    halt = f" So many have asked one that {step.name} waits for an answer." if step.stopped else ""
    return ItemSpec(
        Item.Kind.QUESTION,
        step.wave,
        topic,
        orders,
        title=f"{counted(len(orders), 'order')} asked a question{listed([o.key for o in orders])}.{halt}",
        detail=_latest(orders[0]).reason,
        answers=["reply", "skip"],
    )


def _stuck(job: Job) -> QuerySet[Order]:
    orders = job.orders.current().filter(status=Status.STUCK).light().order_by("position")
    return orders.select_related("latest").prefetch_related("step__wave")


def _due(job: Job, stuck: QuerySet[Order], up: Container[str]) -> list[Order]:
    """Returns the stuck orders that go on a card now.

    An order waits for its wave to settle, so that an item is not replaced each time another gets stuck.
    """
    orders = list(stuck)
    waves = set(settled_waves(job).values_list("pk", flat=True)) if orders else set()
    early = {
        step
        for step in {order.step for order in orders}
        if (step.stopped and not progress.can_progress(step)) or (step.piloting and pilot_settled(step))
    }
    return [
        order for order in orders if order.step.wave_id in waves or order.key in up or order.step in early
    ]


def _grouped(orders: Iterable[Order], key: Callable[[Order], str]) -> dict[str, list[Order]]:
    groups = defaultdict(list)
    for order in orders:
        groups[key(order)].append(order)
    return groups


def _latest(order: Order) -> Attempt:
    assert order.latest is not None  # only an attempt makes an order stuck
    return order.latest


def _failure(cause: str, orders: Sequence[Order]) -> ItemSpec:
    stopped = sorted(
        {o.step.name for o in orders if o.step.stopped and o.step.streak_cause == _latest(o).cause}
    )
    halt = f", which stopped {', '.join(stopped)}" if stopped else ""
    reason = _latest(orders[0]).reason
    needs_note = REFUSED not in reason and _failed_alike(orders)  # no note opens the sandbox
    return ItemSpec(
        Item.Kind.FAILURE,
        orders[0].step.wave,
        cause,
        orders,
        title=f"{counted(len(orders), 'order')} could not be finished{halt}. {cause.rstrip('.')}.",
        detail=reason,
        answers=["retry", "skip", "waive", *(["stop"] if stopped else [])],
        facts={"steps": stopped, "needs_note": needs_note},
    )


def _failed_alike(orders: Sequence[Order]) -> bool:
    """Returns whether several attempts of these orders failed, and all for one cause."""
    failed = Attempt.objects.filter(round=F("order__round"), outcome=Outcome.FAILED)
    causes = [
        cause for chunk in chunks(orders) for cause in failed.filter(order__in=chunk).values_list("cause")
    ]
    return len(causes) > 1 and len(set(causes)) == 1
