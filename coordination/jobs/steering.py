"""A person's commands to a job that has been submitted."""

import math
from collections.abc import Sequence
from decimal import Decimal

from coordination.bulk import chunks
from coordination.cards.answers import clean_note
from coordination.errors import BadInput, NotFound, Refused
from coordination.gate import change, record
from coordination.line import rounds
from coordination.line.advance import advance
from coordination.models import Job, Order, Step
from coordination.models.fields import money
from coordination.rules.limits import MOST_SLOTS
from coordination.rules.status import UNFINISHED, Status
from coordination.rules.words import storable, suggest
from coordination.team import children


def find_job(name: str) -> Job:
    if job := Job.objects.filter(name=storable(name)).first():
        return job
    raise NotFound(
        f"There is no job named {name!r}.{suggest(name, Job.objects.values_list('name', flat=True))}"
    )


def find_order(job: Job, key: str) -> Order:
    """The current order with that id, else the last one that had it."""
    if order := job.orders.filter(key=storable(key)).order_by("superseded", "-pk").first():
        return order
    keys = job.orders.current().values_list("key", flat=True)[:2000]
    raise NotFound(f"{job} has no order {key!r}.{suggest(key, keys)}")


def pause(job: Job, actor: str) -> None:
    """Running attempts finish, and no new ones start."""
    _set_paused(job, True, actor)


def resume(job: Job, actor: str) -> None:
    _set_paused(job, False, actor)


def _set_paused(job: Job, paused: bool, actor: str) -> None:
    with change(durable=True):
        _still_on(job)
        if job.paused != paused:
            job.paused = paused
            job.save(update_fields=["paused"])
            record(job, "job.paused" if paused else "job.resumed", actor=actor)


def cancel(job: Job, actor: str) -> None:
    """For good. Running attempts are stopped, and what is done can still be exported."""
    with change(durable=True):
        job.refresh_from_db()
        if job.finished_at:
            raise Refused(f"{job} has finished, so there is nothing to cancel.")
        if not job.cancelled:
            job.cancelled = True
            job.save(update_fields=["cancelled"])
            job.attempts.live().update(stop=f"The job was cancelled by {actor}.")
            record(job, "job.cancelled", actor=actor)
            advance(job)


def steer_orders(job: Job, orders: Sequence[Order], command: str, actor: str, note: str = "") -> None:
    if command == "retry":
        retry(job, orders, actor, note)
    elif command in ("skip", "cancel"):
        drop_orders(job, orders, command, actor, note)
    else:
        raise BadInput("The command is retry, skip or cancel.")


def drop_orders(job: Job, orders: Sequence[Order], answer: str, actor: str, note: str = "") -> None:
    """`answer` is skip or cancel. What needs these orders is skipped with them."""
    with change(durable=True):
        orders = _fresh(job, orders)
        for order in orders:
            if order.status not in UNFINISHED:
                raise Refused(f"{order.key} is {order.status}, so there is nothing to {answer}.")
        orders = [each for order in orders for each in _lanes(order) or [order]]
        rounds.drop(job, orders, rounds.decide(job, answer, actor, clean_note(note)))
        advance(job)


def _lanes(order: Order) -> list[Order]:
    """Stopping an improve order stops its search. The best output so far is still its result."""
    lanes = order.children.current().filter(step__kind=Step.Kind.LANE).unfinished()
    return list(lanes) if order.status == Status.WAITING else []


def retry(job: Job, orders: Sequence[Order], actor: str, note: str = "") -> None:
    """A new round for orders that have ended, however they ended."""
    with change(durable=True):
        orders = _fresh(job, orders)
        for order in orders:
            if order.status in (Status.WAITING, Status.READY, Status.RUNNING):
                raise Refused(
                    f"{order.key} is {order.status}: it has not ended, so there is nothing to retry."
                )
            if order.parent and not children.awaited(order):
                raise Refused(
                    f"{order.parent} no longer waits for {order.key}. Retry {order.parent} instead."
                )
            if order.status == Status.SKIPPED and order.dropped_by_id is None:
                raise Refused(f"{order.key} was skipped because something it needs was. Retry that first.")
        rounds.reopen(job, orders, rounds.decide(job, "retry", actor, clean_note(note)))
        advance(job)


def set_limits(job: Job, actor: str, slots: int | None = None, budget: float | Decimal | None = None) -> None:
    if slots is not None and not 1 <= slots <= MOST_SLOTS:
        raise BadInput(f"Slots must be from 1 to {MOST_SLOTS:,}.")
    if budget is not None and not (math.isfinite(budget) and budget >= 0):
        raise BadInput("A budget is a sum in US dollars, and cannot be negative.")
    with change(durable=True):
        _still_on(job)
        job.slots = slots or job.slots
        job.budget = job.budget if budget is None else money(budget)
        job.save(update_fields=["slots", "budget"])
        record(job, "job.set", actor=actor, slots=job.slots, budget=job.budget and float(job.budget))
        advance(job)


def _still_on(job: Job) -> None:
    job.refresh_from_db()
    if job.cancelled:
        raise Refused(
            f"{job} was cancelled. To start again, run its plan under another name.", flags="Use --name."
        )


def _fresh(job: Job, orders: Sequence[Order]) -> list[Order]:
    _still_on(job)
    current = job.orders.current().light()
    found = {order.pk: order for ids in chunks(o.pk for o in orders) for order in current.filter(pk__in=ids)}
    for order in orders:
        if order.pk not in found:
            raise Refused(f"{order.key} is not one of the current orders of {job}.")
    return list(found.values())
