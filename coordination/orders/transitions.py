"""Changes orders in bulk: opens a new round, or drops, supersedes or approves them.

These functions write the facts. The caller, under the lock, then advances the job.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import F, QuerySet

from coordination.db.bulk import chunks, set_all
from coordination.db.events import WAVECARD, record_event
from coordination.models import Agent, Attempt, Decision, Item, Job, Order, Sample, Step
from coordination.orders import statuses
from coordination.queries.summaries import FLAGGED
from coordination.rules.status import CANCELLING, UNFINISHED


def decide(
    job: Job,
    answer: str,
    actor: str,
    note: str = "",
    item: Item | None = None,
    *,
    effect: str = "",
    lasting: bool = False,
) -> Decision:
    """Stores a decision and its event. The caller applies it."""
    said: dict[str, Any] = {
        "answer": answer,
        "note": note,
        "effect": effect,
        "lasting": lasting and bool(note),
    }
    decision = Decision.objects.create(job=job, item=item, actor=actor, **said)
    record_event(job, "decision", actor=actor, id=decision.pk, item=item and item.pk, **said)
    return decision


def attach_note(decision: Decision, order_ids: Iterable[int]) -> None:
    """Puts the decision's note in the briefs of these orders."""
    link = Decision.orders.through
    rows = (link(decision_id=decision.pk, order_id=pk) for pk in order_ids)
    link.objects.bulk_create(rows, ignore_conflicts=True, batch_size=5000)


def attach_note_to_steps(decision: Decision, steps: Iterable[Step]) -> None:
    """Puts the decision's note in the briefs of every order of these steps."""
    attach_note(decision, decision.job.orders.current().filter(step__in=steps).values_list("pk", flat=True))


def reopen(
    job: Job,
    orders: Sequence[Order],
    decision: Decision | None = None,
    why: str = "",
    agent: Agent | None = None,
) -> None:
    """Opens a new round for the orders, with fresh attempts. With `agent`, they go to that one alone."""
    if agent:
        _assign(job, orders, agent)
    if offspring := _children(orders):
        supersede(job, offspring)
    for these in _stopped(job, orders, "Its order got a new round.", chosen=decision is not None):
        these.update(
            round=F("round") + 1,
            reopened=why,
            replay="",
            dropped_by=None,
            confirmed=False,
            redos=0,
            urgent=True,
            not_before=None,
        )
    for order in orders:
        actor = decision.actor if decision else WAVECARD
        facts = {"round": order.round + 1, "why": why, **({"agent": agent.name} if agent else {})}
        record_event(job, "order.reopened", order, actor, serial=order.pk, **facts)
    if decision:
        attach_note(decision, (order.pk for order in orders))


def hand_over(job: Job, orders: Sequence[Order], decision: Decision, agent: Agent) -> None:
    """Gives the orders to another agent within their round, so that their drafts and children are kept."""
    _assign(job, orders, agent)
    statuses.invalidate(job)
    record_event(job, "orders.assigned", actor=decision.actor, agent=agent.name, count=len(orders))
    attach_note(decision, (order.pk for order in orders if decision.note))


def _assign(job: Job, orders: Sequence[Order], agent: Agent) -> None:
    job.steps.filter(pk__in={order.step_id for order in orders}).update(mixed=True)
    set_all(Order, [order.pk for order in orders], "assigned", agent.pk)


def skip_or_cancel(job: Job, orders: Sequence[Order], decision: Decision) -> None:
    """Skips or cancels the orders and their unfinished descendants, as the decision says."""
    if offspring := [child for child in _children(orders) if child.status in UNFINISHED]:
        skip_or_cancel(job, offspring, decision)
    for these in _stopped(job, orders, f"Stopped by {decision.actor}."):
        these.update(dropped_by=decision)
    kind = "order.cancelled" if decision.answer in CANCELLING else "order.skipped"
    for order in orders:
        record_event(job, kind, order, decision.actor, serial=order.pk, decision=decision.pk)
    attach_note(decision, (order.pk for order in orders))


def supersede(job: Job, orders: Sequence[Order]) -> None:
    if offspring := _children(orders):
        supersede(job, offspring)
    for these in _stopped(job, orders, "Its order was superseded."):
        these.update(superseded=True)
    for order in orders:
        record_event(job, "order.superseded", order, serial=order.pk, digest=order.digest)


def approve(job: Job, outputs: Mapping[int, str], decision: Decision) -> None:
    """Approves the attempts with these ids, whose outputs go on record."""
    set_all(Attempt, outputs, "approval", decision.pk)
    record_event(job, "outputs.approved", actor=decision.actor, decision=decision.pk, outputs=outputs)


def _children(orders: Sequence[Order]) -> list[Order]:
    """Returns the orders' current children, since stopping a parent stops its descendants."""
    ids = {order.pk for order in orders}
    found = (Order.objects.current().light().filter(parent__in=chunk) for chunk in chunks(ids))
    return [child for children in found for child in children if child.pk not in ids]


def _stopped(
    job: Job, orders: Sequence[Order], why: str, *, chosen: bool = False
) -> Iterable[QuerySet[Order]]:
    """Tells the orders' attempts and readings to stop, and yields the orders in chunks to update.

    Each attempt keeps its slot until its processes are gone.
    """
    if orders:
        statuses.invalidate(job)
        _mark_singled_out(orders, chosen)
    for ids in chunks(order.pk for order in orders):
        readings = Order.objects.filter(subject__order__in=ids).unfinished()
        Attempt.objects.live().filter(order__in=ids).update(stop=why)
        Attempt.objects.live().filter(order__in=readings).update(stop=why)
        for reading in readings.filter(superseded=False).light().select_related("job"):
            record_event(reading.job, "order.superseded", reading, serial=reading.pk, digest=reading.digest)
        readings.update(superseded=True)
        yield Order.objects.filter(pk__in=ids)


def _mark_singled_out(orders: Sequence[Order], chosen: bool) -> None:
    """Marks the drawn outputs among these orders, if somebody may have chosen them on seeing the sample.

    The bound then takes them as bad. That is so if they are at least half of the orders. Where a person chose
    the orders, and not by their flags, it is enough that they are over twice as many as chance would give.
    """
    outputs = chunks(order.latest_id for order in orders if order.latest_id)
    drawn = [Sample.objects.filter(attempt__in=ids).exclude(batch=None) for ids in outputs]
    shares = [
        top / size for samples in drawn for top, size in samples.values_list("batch__drawn", "batch__size")
    ]
    if not shares:
        return
    share = len(shares) / len(orders)
    if share >= 1 / 2 or (chosen and share > 2 * min(shares) and not _all_flagged(orders)):
        for samples in drawn:
            samples.update(singled_out=True)


def _all_flagged(orders: Sequence[Order]) -> bool:
    flagged = Order.objects.filter(FLAGGED)
    return sum(flagged.filter(pk__in=ids).count() for ids in chunks(o.pk for o in orders)) == len(orders)
