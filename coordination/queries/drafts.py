"""Says whether a draft still fits on what its order starts from today. Every use of one asks here."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.errors import Refused
from coordination.models import Attempt, Order
from coordination.rules.files import Change, Output, digest_at
from coordination.rules.outcomes import Outcome

WAIVABLE = (Outcome.FAILED, Outcome.UNREAD, Outcome.OUTDATED)


@dataclass(frozen=True)
class Fit:
    fitting: Sequence[Change] = ()
    clashing: Sequence[Change] = ()  # the file under each has changed, so using it would undo that change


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
    if _on_todays_bases(order, output.bases):
        return Fit(output.changes)
    tree = store.tree(order.job, order.bases)
    clashing = [change for change in output.changes if change.before != digest_at(tree, change.path)]
    return Fit(sorted(set(output.changes) - set(clashing)), clashing)


def to_waive(orders: Sequence[Order]) -> list[Attempt]:
    """Returns each order's last failed draft. It gets no new check, so nothing under it may have changed."""
    failed = Attempt.objects.filter(round=F("order__round"), outcome__in=WAIVABLE).exclude(output="")
    failed = failed.only("order", "output", "bases").order_by("number")
    last = {each.order_id: each for chunk in chunks(orders) for each in failed.filter(order__in=chunk)}
    for order in orders:
        if order.pk not in last:
            raise Refused(f"{order.key} left no draft to waive. Retry or skip it, or pick out the others.")
        if order.held or not _on_todays_bases(order, last[order.pk].bases):
            raise Refused(f"The files under the draft of {order.key} have changed since. Retry it instead.")
    return [last[order.pk] for order in orders]


def _on_todays_bases(order: Order, bases: Sequence[str]) -> bool:
    return sorted(bases) == sorted(order.bases)
