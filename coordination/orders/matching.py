"""Pairs a plan's orders with those that a job has stored."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from coordination.models import Order
from coordination.orders.amendments import Amendment, History
from coordination.rules.outcomes import Outcome
from coordination.rules.status import WITH_RESULT

if TYPE_CHECKING:
    from coordination.plans.expand import PlannedOrder

Candidates = Callable[["PlannedOrder"], Iterable[Order]]

WORK = ("task", "agent", "cell", "inputs")  # the parts of a digest that an amendment leaves as they are


@dataclass
class Matching:
    """Which stored orders are kept, which planned ones are new, and which stored ones go."""

    kept: dict[str, Order] = field(default_factory=dict)  # by the id of the planned order it stands for
    fresh: list["PlannedOrder"] = field(default_factory=list)
    outdated: list[Order] = field(default_factory=list)
    amendments: list[Amendment] = field(default_factory=list)  # of those kept
    held: list[str] = field(default_factory=list)  # the ids of results that only `keep` saves from a change


def match(
    orders: Iterable[Order], planned_orders: Sequence["PlannedOrder"], keep: Collection[str] = ()
) -> Matching:
    """Pairs each planned order with a stored one that has its digest or its work, even under another id.

    One that was superseded with a result comes back, so undoing a change to the plan costs nothing.
    """
    left = {o.pk: o for o in orders if not o.superseded or (o.latest and o.latest.outcome == Outcome.DONE)}
    history, matching = History(left.values()), Matching()
    ids = {planned.id for planned in planned_orders}

    def pair(candidates: Candidates, these: Iterable["PlannedOrder"]) -> None:
        for planned in these:
            if planned.id in matching.kept:
                continue
            if found := next((order for order in candidates(planned) if order.pk in left), None):
                matching.kept[planned.id] = left.pop(found.pk)

    by_digest = _index(left.values(), lambda order: {order.digest, order.kept_for})
    pair(lambda planned: by_digest.get((planned.digest, planned.id), ()), planned_orders)
    pair(lambda planned: by_digest.get((planned.digest, None), ()), planned_orders)

    by_work = _index(left.values(), lambda order: [_work(order.parts)])

    def amendable(planned: "PlannedOrder", key: str | None) -> Iterable[Order]:
        if all(need in matching.kept or need not in ids for need in planned.needs):
            alike = by_work.get((_work(planned.parts), key), ())
            yield from (order for order in alike if order.pk in left and _can_amend(order, planned, history))

    for wave in sorted({planned.wave for planned in planned_orders}):  # since it looks at what each needs
        members = [planned for planned in planned_orders if planned.wave == wave]
        pair(lambda planned: amendable(planned, planned.id), members)
        pair(lambda planned: amendable(planned, None), members)

    up_to_date = set(matching.kept)
    results = {order.key: [order] for order in left.values() if order.status in WITH_RESULT}
    pair(lambda planned: results.get(planned.id, ()) if planned.step in keep else (), planned_orders)

    for planned in planned_orders:
        if (order := matching.kept.get(planned.id)) is None:
            matching.fresh.append(planned)
        elif order.parts != planned.parts and _checks_apply(order, planned):
            excused = planned.step in keep or order.kept_for == planned.digest
            matching.amendments.append(history.amendment(order, planned, excused=excused))
    unchecked = {
        each.planned.id
        for each in matching.amendments
        if each.planned.step in keep and each.order.status in WITH_RESULT and (each.added or each.new_review)
    }
    held = (matching.kept.keys() - up_to_date) | unchecked
    matching.held = [planned.id for planned in planned_orders if planned.id in held]
    matching.outdated = [order for order in left.values() if not order.superseded]
    return matching


def _index(
    orders: Iterable[Order], names: Callable[[Order], Iterable[str]]
) -> dict[tuple[str, str | None], list[Order]]:
    """Returns the orders by each of their names, with and without their id. Current ones come first."""
    found: dict[tuple[str, str | None], list[Order]] = defaultdict(list)
    for order in sorted(orders, key=lambda order: order.superseded):
        for name in names(order):
            found[name, order.key].append(order)
            found[name, None].append(order)
    return found


def _work(parts: dict[str, str]) -> str:
    return "".join(parts.get(name, "") for name in WORK)


def _can_amend(order: Order, planned: "PlannedOrder", history: History) -> bool:
    """Returns whether an order with the same `WORK` needs the same, and differs only in what judges it."""
    if planned.rules.improve and order.latest and order.latest.outcome != Outcome.DONE:
        return False  # its lanes are choosing their best by the old checks
    return order.needs == planned.needs and history.same_work(order, planned)


def _checks_apply(order: Order, planned: "PlannedOrder") -> bool:
    """Returns whether the planned checks suit the order. One that `keep` holds may be of another row."""
    same_values = order.parts.get("inputs") == planned.parts["inputs"] or order.variables == planned.variables
    return bool(same_values and order.writes == planned.writes)
