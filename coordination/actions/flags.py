"""Takes a person's answer to flagged outputs: they are fine, or are to be redone.

Both name the outputs by their attempts, so neither can act on an output that the person did not see.
"""

from collections.abc import Collection, Sequence

from coordination.actions import steering
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.db.bulk import chunks
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import BadInput, Refused
from coordination.models import Attempt, Decision, Job, Order
from coordination.orders import transitions
from coordination.queries import summaries
from coordination.rules.effects import Effect, Extent
from coordination.rules.text import counted, listed, storable


def mark_fine(job: Job, attempt_ids: Collection[int], actor: str, shown: Extent | None = None) -> Decision:
    """Marks the flags of these outputs as seen and fine. Outputs without a flag are left as they are."""
    with locked(job, durable=True):
        job.refresh_from_db()
        orders = _flagged(orders_of(job, attempt_ids))
        effect = _fine_effect(job, orders)
        effect.bind(shown)
        decision = transitions.decide(job, "fine", actor, effect=effect.report)
        marked = [order.latest_id for order in orders if order.latest_id]
        for ids in chunks(marked):
            Attempt.objects.filter(pk__in=ids).update(marked_fine=decision)
        record_event(job, "flags.marked", actor=actor, decision=decision.pk, attempts=marked)
        if store.plan(job).approve == "unflagged":
            advance(job, whole=False)
        return decision


def fine_effect(job: Job, orders: Sequence[Order]) -> Effect:
    """Returns what `mark_fine` would do to these orders, and refuses what that would refuse."""
    return _fine_effect(job, _flagged(orders))


def redo(
    job: Job,
    attempt_ids: Collection[int],
    actor: str,
    note: str = "",
    shown: Extent | None = None,
    *,
    agent: str | None = None,
) -> Decision:
    """Gives the orders of these outputs a new round, with the note. They may be approved already."""
    with locked(job, durable=True):
        return steering.steer_orders(
            job, orders_of(job, attempt_ids), "retry", actor, note, shown, agent=agent
        )


def redo_effect(job: Job, orders: Sequence[Order], agent: str | None = None) -> Effect:
    """Returns what `redo` would do to these orders, and refuses what that would refuse."""
    return steering.orders_effect(Forecast(job), orders, "retry", agent)


def orders_of(job: Job, attempt_ids: Collection[int]) -> list[Order]:
    """Returns the orders whose outputs these are. Refuses if one of them has been replaced or sent back."""
    if not (wanted := set(attempt_ids)):
        raise BadInput("Choose at least one output.")
    found = (rows.light().prefetch_related("step") for rows in summaries.of_attempts(job, wanted))
    orders = sorted((order for rows in found for order in rows), key=lambda order: order.position)
    if gone := len(wanted) - len(orders):
        raise Refused(
            f"Nothing was done, because {gone:,} of these outputs {'was' if gone == 1 else 'were'} "
            "sent back or replaced meanwhile. Look at them again."
        )
    return orders


def outputs_named(job: Job, keys: Sequence[str]) -> list[int]:
    """Returns the present outputs of the orders with these ids, for a caller that names no outputs."""
    rows = summaries.with_output(job).values_list("key", "latest")
    found = {key: pk for some in chunks(map(storable, keys)) for key, pk in rows.filter(key__in=some)}
    if (missing := next((key for key in keys if key not in found), None)) is not None:
        raise Refused(f"{missing} is {steering.find_order(job, missing).status}, so it has no output.")
    return list(found.values())


def _flagged(orders: Sequence[Order]) -> list[Order]:
    found = (summaries.flagged(Order.objects.filter(pk__in=ids)) for ids in chunks(o.pk for o in orders))
    flagged = {pk for rows in found for pk in rows.values_list("pk", flat=True)}
    if not (orders := [order for order in orders if order.pk in flagged]):
        raise Refused("None of these outputs has a flag that is still to be answered.")
    return orders


def _fine_effect(job: Job, orders: Sequence[Order]) -> Effect:
    text = f"Marks {counted(len(orders), 'output')} as fine{listed([order.key for order in orders])}."
    effect = Effect(text, Extent(orders=len(orders)))
    waiting = [order for order in orders if not order.approved and not order.step.piloting]
    if waiting and store.plan(job).approve == "unflagged" and not job.cancelled:
        sentence = f"The plan then approves {counted(len(waiting), 'output')}, if nothing else is in doubt"
        return effect + Forecast(job).approve(sentence, waiting)
    return effect
