"""Reads orders by the ten thousand, with only the columns that describing and approving them takes."""

from collections.abc import Iterable
from operator import attrgetter

from django.db import DEFAULT_DB_ALIAS
from django.db.models.base import ModelState

from coordination.models import Order
from coordination.models.orders import OrderQuerySet

COLUMNS = (
    "id",
    "step_id",
    "key",
    "position",
    "parent_id",
    "round",
    "status",
    "approved",
    "latest_id",
    "shared",
    "assigned_id",
)
OF_WRITERS = (*COLUMNS, "writes", "turn", "pilot")


def read(orders: OrderQuerySet) -> list[Order]:
    """Returns the orders by position. As with `only`, any other field is fetched when it is used."""
    found = {row[0]: _restored(zip(COLUMNS, row, strict=True)) for row in orders.values_list(*COLUMNS)}
    if any(order.shared for order in found.values()):
        writers = orders.filter(shared=True).values_list(*OF_WRITERS)
        found |= {row[0]: _restored(zip(OF_WRITERS, row, strict=True)) for row in writers}
    return sorted(found.values(), key=attrgetter("position"))


def _restored(fields: Iterable[tuple[str, object]]) -> Order:
    """Makes an order as unpickling would. Its constructor takes several times as long as reading it."""
    order, state = Order.__new__(Order), ModelState()
    state.db, state.adding = DEFAULT_DB_ALIAS, False
    vars(order).update(fields, _state=state)
    return order
