"""Redoes an output that rests on fields of a record which someone else has since changed."""

from collections.abc import Iterator

from django.db.models import F, Q

from coordination.db import store
from coordination.models import Attempt, Job, Order, RecordVersion
from coordination.orders import transitions
from coordination.review import batches, reviewers
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status
from coordination.team.records import differs, latest, shown

REDOS = 3  # then it goes on the card


def redo_due(job: Job) -> bool:
    """Reopens the settled, unapproved orders whose reads are stale. Returns whether there were any."""
    if not store.plan(job).records:
        return False
    # These include the pilots of alternatives, which a pick approves.
    done = job.orders.planned().not_approved().filter(status=Status.DONE, held=False, latest__approval=None)
    orders = done.filter(step__wave__in=batches.settled_waves(job), confirm=False)
    current = {
        name: latest(job, name)
        for name in job.record_versions.filter(version=1).values_list("name", flat=True)
    }
    due = {
        order: "\n".join(changes)
        for order in orders.light().select_related("latest")
        if (changes := list(_changes(order, current)))
    }
    for order, why in due.items():
        if order.redos < REDOS:
            transitions.reopen(job, [order], why=f"A premise has changed.\n{why}")
            Order.objects.filter(pk=order.pk).update(redos=order.redos + 1)
        elif order.latest:
            reviewers.overrule(order.latest, Outcome.OUTDATED, "Its premises keep changing", why)
    return bool(due)


def _family(order: Order) -> list[int]:
    """Returns the ids of the order and its descendants."""
    family = generation = [order.pk]
    while order.started > 1 and generation:  # a parent has run twice at least
        generation = list(Order.objects.current().filter(parent__in=generation).values_list("pk", flat=True))
        family = family + generation
    return family


def _changes(order: Order, current: dict[str, RecordVersion]) -> Iterator[str]:
    """Yields a sentence for each field that the order read and another has changed since.

    What it read before it yielded counts too, and what its descendants read: that went into its output.
    """
    family = _family(order)
    reads: dict[str, dict[str, object]] = {}
    attempts = Q(pk=order.latest_id) | Q(
        order__in=family, round=F("order__round"), outcome__in=[Outcome.YIELDED, Outcome.DONE]
    )
    for read in Attempt.objects.filter(attempts).order_by("pk").values_list("premises", flat=True):
        for name, fields in read.items():
            reads[name] = reads.get(name, {}) | fields
    for name, fields in reads.items():
        data = current[name].data
        for field in (field for field, seen in fields.items() if differs(seen, data.get(field))):
            versions = order.job.record_versions.filter(name=name).defer("data").order_by("-version")
            last = next(version for version in versions if field in version.changed)
            if last.order_id not in family:
                was, now = shown(fields[field]), shown(data[field])
                yield f"{field} of {name} was {was}, and {last.author} set it to {now}."
