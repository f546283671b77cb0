"""Plots score against evaluation, as one SVG line for each lane."""

from collections import defaultdict
from dataclasses import dataclass

from coordination.models import Order
from coordination.rules.scores import best_index
from coordination.team import improving


@dataclass(frozen=True)
class Lane:
    pk: int
    name: str
    points: str
    best: float


@dataclass(frozen=True)
class Scores:
    """An order's scores, plotted in a box of 100 by 100. Every lane starts at the original."""

    order: Order
    goal: str
    original: float
    best: float
    low: float
    high: float
    evaluations: int
    lanes: list[Lane]


def scores(order: Order) -> Scores | None:
    spec = improving.spec_of(order)
    if spec is None or order.parent_id:
        return None
    rows = list(improving.evaluations(order).values_list("order", "order__key", "score"))
    if len(rows) < 2:
        return None
    values = [score or 0.0 for _, _, score in rows]
    low, high = min(values), max(values)
    span = high / 2 - low / 2  # halved, or two huge scores would overflow
    points = [
        f"{100 * place / (len(rows) - 1):.1f},{100 * ((high / 2 - value / 2) / span) if span else 50:.1f}"
        for place, value in enumerate(values)
    ]
    places = defaultdict(list)
    for place, (pk, key, _) in enumerate(rows[1:], 1):
        places[pk, key.rpartition("/")[2]].append(place)

    def best(among: list[float]) -> float:
        return among[best_index(among, spec.goal)]

    lanes = [
        Lane(pk, name, " ".join(points[place] for place in [0, *own]), best([values[place] for place in own]))
        for (pk, name), own in sorted(places.items())
    ]
    return Scores(order, spec.goal, values[0], best(values), low, high, len(rows) - 1, lanes)
