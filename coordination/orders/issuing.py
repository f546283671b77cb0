"""Turns a plan's drafts into orders. An issued order is never edited: it is kept, or superseded."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.db.models import Max

from coordination.db import store
from coordination.db.bulk import chunks, insert_all, update_rows
from coordination.db.events import WAVECARD, record_event
from coordination.models import Item, Job, Order, Step, Wave
from coordination.orders import statuses, transitions, unreviewed
from coordination.rules import limits, seals
from coordination.rules.cells import Index
from coordination.rules.files import canonical, digest
from coordination.rules.outcomes import Outcome
from coordination.rules.status import WITH_RESULT

if TYPE_CHECKING:
    from coordination.plans.expand import PlannedOrder

PLACE = ("key", "step", "position", "needs", "pilot", "variables", "kept_for", "superseded")


@dataclass
class Matching:
    kept: dict[str, Order] = field(default_factory=dict)  # by the id of the draft that each stands for
    fresh: list["PlannedOrder"] = field(default_factory=list)
    outdated: list[Order] = field(default_factory=list)


def match(orders: Iterable[Order], drafts: Sequence["PlannedOrder"], keep: Collection[str] = ()) -> Matching:
    """An order stands for the draft with its digest, even under a new id. One that was superseded with a
    result comes back, so undoing a change to the plan costs nothing."""
    left = {o.pk: o for o in orders if not o.superseded or (o.latest and o.latest.outcome == Outcome.DONE)}
    by_digest: dict[tuple[str, str | None], list[Order]] = defaultdict(list)
    for order in sorted(left.values(), key=lambda order: order.superseded):
        for name in {order.digest, order.kept_for}:
            by_digest[name, order.key].append(order)
            by_digest[name, None].append(order)
    results = {order.key: [order] for order in left.values() if order.status in WITH_RESULT}

    matching = Matching()
    preferences: list[Callable[[PlannedOrder], Iterable[Order]]] = [
        lambda draft: by_digest.get((draft.digest, draft.id), ()),
        lambda draft: by_digest.get((draft.digest, None), ()),
        lambda draft: results.get(draft.id, ()) if draft.step in keep else (),
        unreviewed.finder(left.values()),
    ]
    for candidates in preferences:
        for draft in drafts:
            free = (order for order in candidates(draft) if order.pk in left)
            if draft.id not in matching.kept and (found := next(free, None)):
                matching.kept[draft.id] = left.pop(found.pk)
    matching.fresh = [draft for draft in drafts if draft.id not in matching.kept]
    matching.outdated = [order for order in left.values() if not order.superseded]
    return matching


def issued(steps: Iterable[Step]) -> list[Order]:
    orders = Order.objects.filter(step__in=steps, parent=None).select_related("latest")
    return list(orders.defer("task", "reads", "checks", "guarded", "latest__reason"))


def issue(
    job: Job, steps: Sequence[Step], drafts: Sequence["PlannedOrder"], keep: Collection[str] = ()
) -> Matching:
    """Makes the current orders of these steps be these drafts."""
    matching = match(issued(steps), drafts, keep)
    by_name = {step.name: step for step in steps}
    specs = {spec.id: spec for spec in store.plan(job).steps}
    positions = {draft.id: by_name[draft.step].position * limits.ORDERS + n for n, draft in enumerate(drafts)}

    transitions.supersede(job, matching.outdated)
    moves: list[list[Any]] = []
    for draft in drafts:
        if order := matching.kept.get(draft.id):
            kept_for = "" if order.digest == draft.digest else draft.digest
            step, position = by_name[draft.step].pk, positions[draft.id]
            place = [draft.id, step, position, draft.needs, draft.pilot, draft.variables, kept_for, False]
            if kept_for:
                place[PLACE.index("variables")] = order.variables
            if place != [order.serializable_value(name) for name in PLACE]:
                moves.append([*place, order.pk])
    update_rows(Order, PLACE, moves)

    placed = [move[-1] for move in moves]
    newest = Order.objects.aggregate(pk=Max("pk", default=0))["pk"]
    for chunk in chunks(matching.fresh, 2000):
        insert_all(
            [
                Order(
                    job_id=job.pk,
                    step_id=by_name[draft.step].pk,
                    key=draft.id,
                    position=positions[draft.id],
                    needs=draft.needs,
                    pilot=draft.pilot,
                    digest=draft.digest,
                    parts=draft.parts,
                    task=draft.task,
                    variables=draft.variables,
                    reads=draft.reads,
                    writes=draft.writes,
                    checks=draft.checks,
                    guarded=draft.guarded,
                    allow_unchanged=specs[draft.step].allow_unchanged or bool(specs[draft.step].improve),
                    confirm=specs[draft.step].confirm,
                )
                for draft in chunk
            ]
        )
    placed += job.orders.filter(pk__gt=newest).values_list("pk", flat=True)
    _set_pilots(steps, drafts, matching)
    for name in {draft.step for draft in matching.fresh}:
        _pass_on_notes(job, by_name[name])
    if matching.fresh or matching.outdated or moves:
        mark_shared(job)
        counts = {"new": len(matching.fresh), "kept": len(matching.kept), "moved": len(moves)}
        record_event(job, "orders.issued", None, WAVECARD, **counts, seals=sealed(placed))
    return matching


def sealed(order_ids: Iterable[int]) -> dict[int, str]:
    """For the event that issues or moves these. They are read back, as PostgreSQL respells numbers."""
    rows = Order.objects.values_list("pk", "key", "step__name", *seals.ORDER)
    return {
        pk: seals.seal(values) for ids in chunks(order_ids, 2000) for pk, *values in rows.filter(pk__in=ids)
    }


def _pass_on_notes(job: Job, step: Step) -> None:
    """New orders get their step's lasting notes, and those of the answers that let it fan out."""
    noted = job.decisions.exclude(note="").distinct()
    lasting = noted.filter(lasting=True).exclude(answer="reply")
    decisions = [*lasting.filter(orders__step=step, orders__superseded=False)]
    if step.deferred:
        sources = job.orders.planned().filter(step__name__in=step.needs)
        noted = noted.exclude(item__kind=Item.Kind.PILOT)
        decisions += noted.filter(pk__in=sources.values("latest__approval"))
        decisions += noted.filter(pk__in=sources.values("dropped_by"))
    for decision in decisions:
        transitions.attach_note(decision, step.orders.planned().unfinished().values_list("pk", flat=True))


def _set_pilots(steps: Sequence[Step], drafts: Sequence["PlannedOrder"], matching: Matching) -> None:
    """A step that has passed its pilot needs no other, unless all of its orders are new."""
    piloted = {draft.step for draft in drafts if draft.pilot}
    continued = {draft.step for draft in drafts if draft.id in matching.kept}
    for step in steps:
        piloting = step.name in piloted and (step.piloting or step.name not in continued)
        if piloting != step.piloting:
            step.piloting = piloting
            step.save(update_fields=["piloting"])


def mark_shared(job: Job) -> None:
    """Notes which cells overlap another, so that all the other orders can skip the queue's rules."""
    orders = job.orders.planned()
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


def added_step(wave: Wave, kind: Step.Kind, agent: str = "", subject: str = "") -> Step:
    """A step that the plan does not list. A wave check has no agent, and nothing to gain from a retry."""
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
    fixed = [fields.get(name) for name in ("task", "writes", "checks", "bases")]
    order = Order.objects.create(
        job=step.job, step=step, digest=digest(canonical(fixed)), urgent=True, **fields
    )
    statuses.refresh_status(order, [])
    record_event(step.job, "order.issued", order, digest=order.digest, seals=sealed([order.pk]))
    return order
