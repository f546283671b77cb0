"""Says whether a draft still fits on what its order starts from today. Every use of one asks here."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordination.db import store
from coordination.models import Attempt, Order
from coordination.rules.files import Change, Output, digest_at


@dataclass(frozen=True)
class Fit:
    fitting: Sequence[Change] = ()
    clashing: Sequence[Change] = ()  # the file under each has changed, so using it would undo that change
    as_it_is: bool = False  # nothing under it has changed, so it can stand with no new check


def newest(order: Order) -> Attempt | None:
    """Returns the attempt with the order's result, or else with its last draft."""
    if order.latest and order.latest.output:
        return order.latest
    return order.attempts.exclude(output="").order_by("number").last()


def fit(order: Order, draft: Attempt | Output | None) -> Fit:
    """Splits the draft's changes into those that still apply to the order's files and those that clash."""
    if draft is None:
        return Fit()
    output = store.output(draft.output) if isinstance(draft, Attempt) else draft
    if sorted(output.bases) == sorted(order.bases):
        return Fit(output.changes, as_it_is=not order.held)
    tree = store.tree(order.job, order.bases)
    clashing = [change for change in output.changes if change.before != digest_at(tree, change.path)]
    return Fit(sorted(set(output.changes) - set(clashing)), clashing)
