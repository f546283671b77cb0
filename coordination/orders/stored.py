"""Reads what statuses are derived from: orders as rows, and the attempts of their current rounds."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db.models import Count, Max, Q

from coordination.db import sql, store
from coordination.db.bulk import chunks
from coordination.models import Job, Order, Step
from coordination.models.orders import OrderQuerySet
from coordination.rules.dependencies import StepEntry
from coordination.rules.reach import step_of
from coordination.rules.status import Trace

DERIVED = (
    *("status", "approved", "held", "bases", "waits_for", "ahead"),
    *("used", "agent", "latest", "turn", "confirmed"),
)
COMMON = ("step", "pilot", "confirm", "assigned", *DERIVED)
OWN = ("pk", "key", "position", "needs", "parent", "superseded", "dropped_by__answer", "shared", "writes")
UNTOUCHED = Q(started=0, needs=[], shared=False, parent=None, dropped_by=None, superseded=False)

Row = dict[str, Any]

# The attempts of each order's current round. An output is proven if it is stored, and a re-check passed
# exactly that order and that output. These are not EXISTS, for which PostgreSQL may hash a whole table.
TRACES = """
SELECT attempt.order_id, attempt.id, attempt.outcome, attempt.output, attempt.bases, attempt.approval_id,
    (
        SELECT 1 FROM coordination_check c
        WHERE c.attempt_id = attempt.id AND c.kind = 're-check' AND c.passed
        AND c.order_digest = o.digest AND c.output = attempt.output
        LIMIT 1
    ) AS passed,
    (SELECT 1 FROM coordination_blob b WHERE b.digest = attempt.output) AS is_stored
FROM coordination_attempt attempt
JOIN coordination_order o ON o.id = attempt.order_id AND o.round = attempt.round
"""
TRACES_OF_ORDERS = f"{TRACES} WHERE attempt.order_id IN (:orders) ORDER BY attempt.id"
TRACES_OF_JOB = f"{TRACES} WHERE attempt.job_id = :job ORDER BY attempt.id"


def traces_of(orders: Sequence[Order]) -> dict[int, list[Trace]]:
    """Returns the attempts of each order's current round, by the order's id."""
    return traces_by_id(order.pk for order in orders)


def traces_by_id(order_ids: Iterable[int]) -> dict[int, list[Trace]]:
    return _by_order(row for ids in chunks(order_ids) for row in sql.rows(TRACES_OF_ORDERS, orders=ids))


def traces_of_job(job: Job) -> dict[int, list[Trace]]:
    return _by_order(sql.rows(TRACES_OF_JOB, job=job.pk))


def _by_order(rows: Iterable[tuple[Any, ...]]) -> dict[int, list[Trace]]:
    found = defaultdict(list)
    for order_id, pk, outcome, output, bases, approval, passed, stored in rows:
        proven = bool(passed and (stored or store.is_pending(output)))
        found[order_id].append(Trace(pk, outcome, output, json.loads(bases), proven, approval is not None))
    return found


def rows_of(orders: OrderQuerySet) -> list[Row]:
    """Returns the orders as rows, with one row for all the untouched orders of a step that are alike.

    Most orders of a large job are untouched, and have their step's status. So a yes costs little however many
    it releases. Such a row is that of the newest, and has a queryset of them all under "alike".
    """
    untouched = UNTOUCHED & Q(step__current=True, step__kind__in=Step.WORK)
    rows: list[Row] = list(orders.exclude(untouched).values(*OWN, *COMMON))
    rest = orders.filter(untouched)
    if needed := {step_of(key) for row in rows for key in row["needs"]}:
        rows += rest.filter(step__name__in=needed).values(*OWN, *COMMON)
    groups = rest.exclude(step__name__in=needed).values(*COMMON).annotate(last=Max("pk"), size=Count("pk"))
    sizes = {group["last"]: group["size"] for group in groups}
    for row in rows_by_id(sizes):
        if sizes[row["pk"]] > 1:
            row["alike"] = orders.filter(UNTOUCHED, **{name: row[name] for name in COMMON})
        rows.append(row)
    return rows


def rows_by_id(ids: Iterable[int]) -> list[Row]:
    return [row for chunk in chunks(ids) for row in Order.objects.filter(pk__in=chunk).values(*OWN, *COMMON)]


def descendants(parent_ids: Collection[int]) -> list[Row]:
    """Returns the current children of these orders, and theirs."""
    children = Order.objects.filter(superseded=False).values(*OWN, *COMMON)
    rows: list[Row] = [row for ids in chunks(parent_ids) for row in children.filter(parent__in=ids)]
    return rows and rows + descendants([row["pk"] for row in rows])


def step_entry(step: Step) -> StepEntry:
    issued = None if step.issued_from is None or step.problem else tuple(step.issued_from)
    repair, trial = step.kind == Step.Kind.REPAIR, step.kind == Step.Kind.TRIAL
    return StepEntry(
        step.name, step.wave.number, step.needs, step.piloting, repair, step.deferred, issued, trial
    )
