"""Gathers the evidence, asks the rules for each order's status, and writes that down.

This is the only module that writes an order's status.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Q

from coordination.db import sql, store
from coordination.db.bulk import save_all, update_rows
from coordination.models import Job, Order, Step
from coordination.rules.dependencies import Entry, Place, Resolution, StepEntry, resolve
from coordination.rules.outcomes import Outcome
from coordination.rules.reach import step_of
from coordination.rules.status import DROPPED, Evidence, Status, Trace, derive

DERIVED = ("status", "approved", "held", "bases", "used", "latest", "turn", "confirmed")
COMMON = ("step", "pilot", "confirm", *DERIVED)
OWN = ("pk", "key", "position", "needs", "parent", "superseded", "dropped_by__answer")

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
    return _by_order(sql.rows(TRACES_OF_ORDERS, orders=[order.pk for order in orders]) if orders else [])


def _by_order(rows: Iterable[tuple[Any, ...]]) -> dict[int, list[Trace]]:
    found = defaultdict(list)
    for order_id, pk, outcome, output, bases, approval, passed, stored in rows:
        proven = bool(passed and (stored or store.is_pending(output)))
        found[order_id].append(Trace(pk, outcome, output, json.loads(bases), proven, approval is not None))
    return found


def refresh_status(order: Order, attempts: list[Trace] | None = None, **facts: object) -> None:
    """Derives and saves one order's status, with `facts`. The change must touch no other order."""
    for name, value in facts.items():
        setattr(order, name, value)
    refresh_statuses([order], traces_of([order]) if attempts is None else {order.pk: attempts}, *facts)


def refresh_statuses(orders: Sequence[Order], attempts: Mapping[int, list[Trace]], *facts: str) -> None:
    """Derives and saves the orders' statuses, with the fields `facts`.

    The orders must bear neither on each other nor on any other.
    """
    for order in orders:
        evidence = Evidence(
            attempts=attempts[order.pk],
            allowed=order.step.attempts,
            dropped_by=order.dropped_by.answer
            if order.dropped_by
            else "cancel"
            if order.job.cancelled
            else "",
            superseded=order.superseded,
            confirm=order.confirm,
            confirmed=order.confirmed,
        )
        if evidence.last == Outcome.YIELDED:
            evidence.children = order.children.current().unfinished().exists()
        order.status = derive(evidence, held=order.held)
        order.used = evidence.used
        order.latest_id = evidence.latest.id if evidence.latest else None
        order.turn = _turn(order.turn, Status(order.status))
    save_all(orders, *dict.fromkeys(["status", "used", "latest", "turn", *facts]))


def refresh_job(job: Job) -> Resolution:
    """Derives and saves the status of every order of the job."""
    resolution, changes = compute_statuses(job)
    wanted = {base for _, new in changes for base in new["bases"]}
    store.put_all(join for name, join in resolution.joins.items() if name in wanted)
    update_rows(Order, DERIVED, ([*new.values(), row["pk"]] for row, new in changes if "alike" not in row))
    for row, new in changes:
        if "alike" in row:
            row["alike"].update(**new)
    return resolution


def compute_statuses(job: Job) -> tuple[Resolution, list[tuple[Row, Row]]]:
    """Works out every order from the evidence alone. Also returns the rows that differ, old and new."""
    steps = {step.pk: step for step in job.steps.select_related("wave")}
    planned = {pk: _step_entry(step) for pk, step in steps.items() if step.current and step.kind in Step.WORK}
    attempts = _by_order(sql.rows(TRACES_OF_JOB, job=job.pk))
    rows = _rows(job, planned)
    evidence = {
        row["pk"]: Evidence(
            attempts=attempts.get(row["pk"], ()),
            allowed=steps[row["step"]].attempts,
            dropped_by=row["dropped_by__answer"] or ("cancel" if job.cancelled else ""),
            superseded=row["superseded"],
            confirm=row["confirm"],
            confirmed=row["confirmed"],
        )
        for row in rows
    }
    writes = dict(job.orders.filter(shared=True, superseded=False).values_list("pk", "writes"))
    entries = (
        Entry(
            row["pk"],
            row["key"],
            planned[row["step"]],
            row["position"],
            evidence[row["pk"]],
            row["needs"],
            writes.get(row["pk"], ()),
            row["turn"],
            row["pilot"],
            row["parent"],
        )
        for row in rows
        if row["step"] in planned and not row["superseded"]
    )
    resolution = resolve(planned.values(), entries)
    derived = ((row, _derived(row, evidence[row["pk"]], resolution.places.get(row["pk"]))) for row in rows)
    return resolution, [(row, new) for row, new in derived if any(row[name] != new[name] for name in DERIVED)]


def _rows(job: Job, planned: Mapping[int, StepEntry]) -> list[Row]:
    """Returns the job's orders as rows, with one row for all the untouched orders that are alike.

    Most orders of a large job are untouched, and have their step's status. So a yes costs little however many
    it releases.
    """
    orders = job.orders.exclude(status=Status.SUPERSEDED, superseded=True)
    untouched = Q(started=0, needs=[], shared=False, parent=None, dropped_by=None, superseded=False)
    rows: list[Row] = list(orders.exclude(untouched, step__in=planned).values(*OWN, *COMMON))
    needed = {step_of(key) for row in rows for key in row["needs"]}
    rest = orders.filter(untouched)
    if singly := [pk for pk, step in planned.items() if step.name in needed]:
        rows += rest.filter(step__in=singly).values(*OWN, *COMMON)
    for common in rest.filter(step__in=planned.keys() - singly).values(*COMMON).distinct():
        alike = rest.filter(**common)
        rows.append({**alike.values(*OWN, *COMMON)[0], "alike": alike})
    return rows


def _derived(row: Row, evidence: Evidence, place: Place | None) -> Row:
    """Returns the values that the row's `DERIVED` fields should have."""
    if place is None:  # superseded, a reading or a wave check: its bases are fixed
        place = Place(derive(evidence), tuple(row["bases"]), held=False, approved=False, stale=False)
    bases = row["bases"] if place.held or place.bases is None else list(place.bases)
    status = place.status
    if evidence.confirmed and (place.held or bases != row["bases"]):
        evidence.confirmed = False  # the yes was for other files
        status = Status.WAITING if status == Status.READY else status
    return {
        "status": status.value,
        "approved": place.approved,
        "held": place.held,
        "bases": bases,
        "used": evidence.used,
        "latest": evidence.latest.id if evidence.latest else None,
        "turn": _turn(row["turn"], status),
        "confirmed": evidence.confirmed,
    }


def _turn(turn: int | None, status: Status) -> int | None:
    """Returns the order's turn among writers. One that is passed over loses it, and so rejoins last."""
    return None if status in (Status.STUCK, Status.SUPERSEDED, *DROPPED) else turn


def _step_entry(step: Step) -> StepEntry:
    issued = None if step.issued_from is None or step.problem else tuple(step.issued_from)
    repair = step.kind == Step.Kind.REPAIR
    return StepEntry(step.name, step.wave.number, step.needs, step.piloting, repair, step.deferred, issued)
