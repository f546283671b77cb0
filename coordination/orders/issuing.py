"""Turns planned orders into stored ones. An issued order is kept, amended in its checks, or superseded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from django.db.models import Max

from coordination.db import store
from coordination.db.bulk import chunks, create_all, insert_all, update_rows
from coordination.db.events import WAVECARD, record_event
from coordination.models import Item, Job, Order, Step, Summary, Wave
from coordination.orders import statuses, transitions
from coordination.orders.matching import Matching, match
from coordination.rules import limits, seals
from coordination.rules.alternatives import plain_id, plain_step
from coordination.rules.cells import Index
from coordination.rules.files import canonical, digest
from coordination.rules.reach import step_of

if TYPE_CHECKING:
    from coordination.plans.expand import PlannedOrder

PLACE = ("key", "step", "position", "needs", "pilot", "variables", "kept_for", "superseded")


def issued(steps: Iterable[Step]) -> list[Order]:
    """Returns the orders that these steps have ever had, without their children."""
    orders = Order.objects.filter(step__in=steps, parent=None).select_related("latest")
    return list(orders.defer("task", "reads", "checks", "guarded", "latest__reason"))


def issue(
    job: Job, steps: Sequence[Step], planned_orders: Sequence["PlannedOrder"], keep: Collection[str] = ()
) -> Matching:
    """Makes the planned orders the current orders of these steps. The caller applies the amendments."""
    matching = match(issued(steps), planned_orders, keep)
    by_name = {step.name: step for step in steps}
    specs = {spec.id: spec for spec in store.plan(job).all_steps}
    positions = {
        planned.id: by_name[planned.step].position * limits.ORDERS + n
        for n, planned in enumerate(planned_orders)
    }

    transitions.supersede(job, matching.outdated)
    moves: list[list[Any]] = []
    for planned in planned_orders:
        if order := matching.kept.get(planned.id):
            kept_for = "" if order.digest == planned.digest else planned.digest
            step, position = by_name[planned.step].pk, positions[planned.id]
            place = [
                planned.id,
                step,
                position,
                planned.needs,
                planned.pilot,
                planned.variables,
                kept_for,
                False,
            ]
            if kept_for and order.parts.get("inputs") != planned.parts["inputs"]:
                place[PLACE.index("variables")] = order.variables
            if place != [order.serializable_value(name) for name in PLACE]:
                moves.append([*place, order.pk])
    update_rows(Order, PLACE, moves)
    _move_summaries(matching, by_name)

    placed = [move[-1] for move in moves]
    placed += _move_children(placed)
    newest = Order.objects.aggregate(pk=Max("pk", default=0))["pk"]
    for chunk in chunks(matching.fresh, 2000):
        insert_all(
            [
                Order(
                    job_id=job.pk,
                    step_id=by_name[planned.step].pk,
                    key=planned.id,
                    position=positions[planned.id],
                    needs=planned.needs,
                    pilot=planned.pilot,
                    digest=planned.digest,
                    parts=planned.parts,
                    task=planned.task,
                    variables=planned.variables,
                    reads=planned.reads,
                    writes=planned.writes,
                    checks=planned.checks,
                    guarded=planned.guarded,
                    allow_unchanged=specs[planned.step].allow_unchanged or bool(specs[planned.step].improve),
                    confirm=specs[planned.step].confirm,
                )
                for planned in chunk
            ]
        )
    placed += job.orders.filter(pk__gt=newest).values_list("pk", flat=True)
    _set_pilots(steps, planned_orders, matching)
    for name in {planned.step for planned in matching.fresh}:
        _pass_on_notes(job, by_name[name])
    if matching.fresh or matching.outdated or moves:
        mark_shared(job)
        counts = {"new": len(matching.fresh), "kept": len(matching.kept), "moved": len(moves)}
        record_event(job, "orders.issued", None, WAVECARD, **counts, seals=sealed(placed))
    return matching


def _move_children(parents: Sequence[int]) -> list[int]:
    """Gives the children of orders that moved their parent's id, step and position. Returns their ids."""
    spawned = Order.objects.filter(superseded=False).exclude(step__kind=Step.Kind.LANE)
    columns = ("pk", "key", "parent__key", "parent__step", "parent__position")
    moves: list[list[Any]] = [
        [f"{parent}/{key.rpartition('/')[2]}", step, position, pk]
        for ids in chunks(parents)
        for pk, key, parent, step, position in spawned.filter(parent__in=ids).values_list(*columns)
    ]
    update_rows(Order, ["key", "step", "position"], moves)
    moved = [move[-1] for move in moves]
    return moved and moved + _move_children(moved)


def _move_summaries(matching: Matching, steps: Mapping[str, Step]) -> None:
    """Has the outputs of orders that went to another step screened there."""
    moved = defaultdict(list)
    for key, order in matching.kept.items():
        if order.latest_id and order.step_id != (step := steps[step_of(key)]).pk:
            moved[step].append(order.latest_id)
    for step, attempts in moved.items():
        for ids in chunks(attempts):
            Summary.objects.filter(attempt__in=ids).update(step=step, screened=False)


def sealed(order_ids: Iterable[int]) -> dict[int, str]:
    """Returns the orders' seals, for the event that issues or moves them.

    The orders are read back, as PostgreSQL respells numbers.
    """
    rows = Order.objects.values_list("pk", "key", "step__name", *seals.ORDER)
    return {
        pk: seals.seal(values) for ids in chunks(order_ids, 2000) for pk, *values in rows.filter(pk__in=ids)
    }


def _pass_on_notes(job: Job, step: Step) -> None:
    """Gives new orders their step's lasting notes, and those of the answers that let it fan out."""
    noted = job.decisions.exclude(note="").distinct()
    lasting = noted.filter(lasting=True).exclude(answer="reply")
    names = {step.name, plain_step(step.name)}
    decisions = [*lasting.filter(orders__step__name__in=names, orders__superseded=False)]
    if step.deferred:
        sources = job.orders.planned().filter(step__name__in=step.needs)
        noted = noted.exclude(item__kind__in=[Item.Kind.PILOT, Item.Kind.COMPARE])
        decisions += noted.filter(pk__in=sources.values("latest__approval"))
        decisions += noted.filter(pk__in=sources.values("dropped_by"))
    for decision in decisions:
        transitions.attach_note(decision, step.orders.planned().unfinished().values_list("pk", flat=True))


def _set_pilots(steps: Sequence[Step], planned_orders: Sequence["PlannedOrder"], matching: Matching) -> None:
    """Marks the steps that run a pilot.

    A step that has passed its pilot needs no other, unless all of its orders are new or it compares.
    """
    piloted = {planned.step for planned in planned_orders if planned.pilot}
    continued = {planned.step for planned in planned_orders if planned.id in matching.kept}
    comparing = {name for name in piloted if plain_step(name) != name}
    comparing |= set(map(plain_step, comparing))
    for step in steps:
        piloting = step.name in piloted and (step.piloting or step.name not in continued)
        piloting |= step.name in comparing
        if piloting != step.piloting:
            step.piloting = piloting
            step.save(update_fields=["piloting"])


def mark_shared(job: Job) -> None:
    """Marks the orders whose cells overlap another, so that all others can skip the queue's rules."""
    orders = job.orders.effective()
    writers: dict[str, list[int]] = defaultdict(list)
    for pk, writes in orders.values_list("pk", "writes"):
        for pattern in writes:
            writers[pattern].append(pk)
    index: Index[list[int]] = Index()
    shared: set[int] = set()
    for pattern, ids in writers.items():
        for others in [ids, *index.overlapping(pattern)]:
            if len(both := {*ids, *others}) > 1:
                shared |= both
        index.put(pattern, ids)
    marked = set(orders.filter(shared=True).values_list("pk", flat=True))
    update_rows(Order, ["shared"], ([pk in shared, pk] for pk in shared ^ marked))
    # A trial starts from the same writers as the order whose place it may take.
    if trials := list(job.orders.planned().filter(step__kind=Step.Kind.TRIAL).values_list("pk", "key")):
        keys = set(orders.filter(shared=True).values_list("key", flat=True))
        update_rows(Order, ["shared"], ([plain_id(key) in keys, pk] for pk, key in trials))


def added_step(wave: Wave, kind: Step.Kind, agent: str = "", subject: str = "") -> Step:
    """Creates or updates a step that the plan does not list.

    A wave check has no agent, and nothing to gain from a retry.
    """
    job = wave.job
    plan = store.plan(job)
    settings = {
        "kind": kind,
        "wave": wave,
        "agent": job.agents.get(name=agent) if agent else None,
        "attempts": plan.attempts if agent else 1,
        "timeout": plan.timeout,
        "current": True,
    }
    step, _ = job.steps.update_or_create(name=f"{kind}:{subject or wave.number}", defaults=settings)
    return step


def added_order(step: Step, **fields: Any) -> Order:
    """Issues an order that the plan does not list, such as a reading, a child or a repair."""
    order = _unlisted(step, {"urgent": True, **fields})
    order.save()
    statuses.refresh_status(order, [])
    record_event(step.job, "order.issued", order, digest=order.digest, seals=sealed([order.pk]))
    return order


def added_orders(step: Step, each: Iterable[dict[str, Any]]) -> None:
    """Issues many such orders. The caller advances the job, which gives them their statuses."""
    orders = [_unlisted(step, fields) for fields in each]
    create_all(orders)
    seals = sealed(order.pk for order in orders)
    record_event(step.job, "orders.issued", new=len(orders), kept=0, moved=0, seals=seals)


def _unlisted(step: Step, fields: dict[str, Any]) -> Order:
    fixed = [fields.get(name) for name in ("task", "writes", "checks", "bases")]
    return Order(job=step.job, step=step, digest=digest(canonical(fixed)), **fields)
