"""Carries out a person's commands to a job that has been submitted."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal

from coordination.actions.answers import clean_note
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.db.bulk import chunks
from coordination.db.events import record_event
from coordination.db.locking import locked
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Decision, Job, Order, Step
from coordination.models.fields import money
from coordination.orders import transitions
from coordination.orders.assigning import find_agent
from coordination.rules.effects import Effect, Extent
from coordination.rules.limits import MOST_SLOTS
from coordination.rules.status import UNFINISHED, Status
from coordination.rules.text import counted, listed, storable, suggest
from coordination.team import children

ORDER_COMMANDS = {"retry": "Retries", "skip": "Skips", "cancel": "Cancels"}


def find_job(name: str) -> Job:
    if job := Job.objects.filter(name=storable(name)).first():
        return job
    raise NotFound(
        f"There is no job named {name!r}.{suggest(name, Job.objects.values_list('name', flat=True))}"
    )


def find_order(job: Job, key: str) -> Order:
    """Returns the current order with that id, else the last one that had it."""
    if order := job.orders.filter(key=storable(key)).order_by("superseded", "-pk").first():
        return order
    keys = job.orders.current().values_list("key", flat=True)[:2000]
    raise NotFound(f"{job} has no order {key!r}.{suggest(key, keys)}")


def steer_job(job: Job, command: str, actor: str, shown: Extent | None = None) -> Effect:
    """Pauses, resumes or cancels a job. Doing any of these twice changes nothing."""
    with locked(job, durable=True):
        job.refresh_from_db()
        effect = job_effect(job, command)
        effect.bind(shown)
        if command == "cancel" and not job.cancelled:
            job.cancelled = True
            job.save(update_fields=["cancelled"])
            job.attempts.live().update(stop=f"The job was cancelled by {actor}.")
            record_event(job, "job.cancelled", actor=actor)
            advance(job)
        elif command != "cancel" and job.paused != (command == "pause"):
            job.paused = not job.paused
            job.save(update_fields=["paused"])
            record_event(job, "job.paused" if job.paused else "job.resumed", actor=actor)
        return effect


def job_effect(job: Job, command: str) -> Effect:
    """Returns what `steer_job` would do now, and refuses what that would refuse."""
    if command == "cancel":
        if job.finished_at:
            raise Refused(f"{job} has finished, so there is nothing to cancel.")
        work = list(job.steps.filter(kind__in=Step.WORK))  # so that an index alone gives the count
        left = job.orders.filter(step__in=work, superseded=False).counted(job).unfinished().count()
        text = f"Cancels {job} for good, with {counted(left, 'unfinished order')}."
        return Effect(f"{text} What is done can still be exported.", Extent(drops=left))
    _ensure_not_cancelled(job)
    if command in ("pause", "resume") and job.paused == (command == "pause"):
        return Effect(f"{job} is {'already' if job.paused else 'not'} paused, so nothing changes.")
    if command == "pause":
        return Effect(f"Pauses {job}. Running attempts finish, and no new ones start.")
    if command == "resume":
        return Effect(f"Resumes {job}. Its ready orders start.")
    raise BadInput("The command is pause, resume or cancel.")


def steer_orders(
    job: Job,
    orders: Sequence[Order],
    command: str,
    actor: str,
    note: str = "",
    shown: Extent | None = None,
    *,
    agent: str | None = None,
) -> Decision:
    """Retries, skips or cancels orders. If one of them is refused, none is changed.

    `agent` is the one to retry them with.
    """
    with locked(job, durable=True):
        job.refresh_from_db()
        orders = load_orders(job, (order.pk for order in orders))
        effect = orders_effect(Forecast(job), orders, command, agent)
        effect.bind(shown)
        decision = transitions.decide(job, command, actor, clean_note(note), effect=effect.report)
        if command == "retry":
            transitions.reopen(job, orders, decision, agent=find_agent(job, agent, orders))
        else:
            transitions.skip_or_cancel(job, _with_lanes(orders), decision)
        advance(job)
        return decision


def orders_effect(
    forecast: Forecast, orders: Sequence[Order], command: str, agent: str | None = None
) -> Effect:
    """Returns what `steer_orders` would do now, and refuses what that would refuse."""
    if command not in ORDER_COMMANDS:
        raise BadInput("The command is retry, skip or cancel.")
    if agent and command != "retry":
        raise BadInput("An agent can be named only for a retry.")
    _ensure_not_cancelled(forecast.job)
    for order in orders:
        if why := why_not(order, command):
            raise Refused(why)
    orders = orders if command == "retry" else _with_lanes(orders)
    sentence = f"{ORDER_COMMANDS[command]} {counted(len(orders), 'order')}{listed([o.key for o in orders])}"
    if command != "retry":
        return forecast.drop(sentence, orders)
    other = find_agent(forecast.job, agent, orders)
    effect = forecast.rerun(f"{sentence} with {other}" if other else sentence, orders, other)
    return effect + _more_readings(forecast.job, orders)


def _more_readings(job: Job, sent_back: Sequence[Order]) -> Effect:
    """Warns that what is left of a batch may need a larger sample to show its tolerance."""
    sample = store.plan(job).sample
    waited = any(order.status == Status.DONE and not order.approved for order in sent_back)
    if waited and sample.reviewer and sample.tolerance:
        return Effect("The sample's reviewer may also read more of the rest, at extra cost.")
    return Effect()


def why_not(order: Order, command: str) -> str:
    """Says why this command does not apply to the order now. The text is empty if it does."""
    if order.superseded or order.step.kind not in Step.WORK:
        return f"{order.key} is not one of the current orders of {order.job}."
    if command != "retry":
        ended = order.status not in UNFINISHED
        return f"{order.key} is {order.status}, so there is nothing to {command}." if ended else ""
    if order.status in (Status.WAITING, Status.READY, Status.RUNNING):
        return f"{order.key} is {order.status}: it has not ended, so there is nothing to retry."
    if order.parent and not children.awaited(order):
        return f"{order.parent} no longer waits for {order.key}. Retry {order.parent} instead."
    if order.status == Status.SKIPPED and order.dropped_by_id is None:
        return f"{order.key} was skipped because something it needs was. Retry that first."
    return ""


def _with_lanes(orders: Sequence[Order]) -> list[Order]:
    """Returns the orders, with each improve order replaced by its unfinished lanes.

    Stopping an improve order stops its search. The best output so far is still its result.
    """
    searching = [order.pk for order in orders if order.status == Status.WAITING and order.started]
    lanes = Order.objects.current().unfinished().filter(step__kind=Step.Kind.LANE)
    found = [lane for ids in chunks(searching) for lane in lanes.filter(parent__in=ids)]
    parents = {lane.parent_id for lane in found}
    return list(dict.fromkeys([*(order for order in orders if order.pk not in parents), *found]))


def set_limits(job: Job, actor: str, slots: int | None = None, budget: float | Decimal | None = None) -> None:
    if slots is not None and not 1 <= slots <= MOST_SLOTS:
        raise BadInput(f"Slots must be from 1 to {MOST_SLOTS:,}.")
    if budget is not None and not (math.isfinite(budget) and budget >= 0):
        raise BadInput("A budget is a sum in US dollars, and cannot be negative.")
    with locked(job, durable=True):
        job.refresh_from_db()
        _ensure_not_cancelled(job)
        job.slots = slots or job.slots
        job.budget = job.budget if budget is None else money(budget)
        job.save(update_fields=["slots", "budget"])
        record_event(job, "job.set", actor=actor, slots=job.slots, budget=job.budget and float(job.budget))
        advance(job, whole=False)


def _ensure_not_cancelled(job: Job) -> None:
    if job.cancelled:
        raise Refused(
            f"{job} was cancelled. To start again, run its plan under another name.", cli_hint="Use --name."
        )


def load_orders(job: Job, order_ids: Iterable[int]) -> list[Order]:
    """Reads these orders of the job as they stand now, each once."""
    rows = job.orders.light().prefetch_related("step").order_by("position")
    return [order for ids in chunks(dict.fromkeys(order_ids)) for order in rows.filter(pk__in=ids)]
