"""Finds the files that a person should see beside an order."""

from collections.abc import Sequence

from coordination.db import store
from coordination.models import Order
from coordination.rules import links
from coordination.rules.cells import Cell


def files_of(order: Order, bases: Sequence[str]) -> dict[str, str]:
    """Returns digests by path: what the order reads and, in a `confirm` step, what its needs wrote."""
    if not (order.reads or order.confirm):
        return {}
    tree = store.tree(order.job, bases)
    paths = Cell(order.reads).select(tree) + (_written(bases) if order.confirm else [])
    return links.followed(paths, tree.get)


def _written(bases: Sequence[str]) -> list[str]:
    """Returns the paths that these bases changed.

    A whole step is one base, which changes nothing itself and names the step's outputs.
    """
    outputs = list(store.outputs(bases).values())
    outputs += store.outputs(base for each in outputs if not each.changes for base in each.bases).values()
    return sorted({change.path for output in outputs for change in output.changes})
