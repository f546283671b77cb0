"""Asks the rules for each order's status, and writes that down.

This is the only module that writes an order's status.
"""

from collections.abc import Iterable, Mapping, Sequence

from coordination.db import sql, store
from coordination.db.bulk import save_all, update_rows
from coordination.models import Job, Order, Step
from coordination.models.orders import OrderQuerySet
from coordination.orders import boundary, stored
from coordination.orders.stored import DERIVED, Row, traces_of
from coordination.rules.dependencies import Entry, Known, Place, Resolution, StepEntry, resolve
from coordination.rules.outcomes import Outcome
from coordination.rules.status import PASSED_OVER, WITH_RESULT, Evidence, Status, Trace, derive

Changes = list[tuple[Row, Row]]  # the rows that differ from what is derived, old and new

IS_INCREMENTAL = "SELECT 1 FROM coordination_job WHERE id = :job AND incremental"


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
        order.agent_id = order.step.other_agent(order.assigned_id, evidence.failures)
        order.latest_id = evidence.latest.id if evidence.latest else None
        order.turn = _turn(order.turn, Status(order.status))
    save_all(orders, *dict.fromkeys(["status", "used", "agent", "latest", "turn", *facts]))


def is_incremental(job: Job) -> bool:
    """Returns whether `refresh_some` can keep the job's statuses up to date. If not, `refresh_job` is due."""
    return bool(sql.rows(IS_INCREMENTAL, job=job.pk))


def invalidate(job: Job) -> None:
    """Notes a change that may reach any order, so that the job's next pass derives every status."""
    update_rows(Job, ["incremental"], [[False, job.pk]])


def refresh_job(job: Job) -> Resolution:
    """Derives and saves the status of every order of the job."""
    resolution, changes = compute_statuses(job)
    _save(resolution, changes)
    # Whether such work is kept or redone turns on outputs yet to come, so any hand-in may decide it.
    in_doubt = resolution.reissuing or any(
        p.held and p.status in WITH_RESULT for p in resolution.places.values()
    )
    job.incremental = not (in_doubt or job.cancelled)
    save_all([job], "incremental")
    return resolution


def compute_statuses(job: Job) -> tuple[Resolution, Changes]:
    """Works out every order from the evidence alone."""
    steps = {step.pk: step for step in job.steps.select_related("wave")}
    working = (step for step in steps.values() if step.current and step.kind in Step.WORK)
    planned = {step.pk: stored.step_entry(step) for step in working}
    rows = stored.rows_of(job.orders.exclude(status=Status.SUPERSEDED, superseded=True))
    return _compute(job, rows, stored.traces_of_job(job), steps, planned)


def refresh_some(job: Job, rows: list[Row], moved: Iterable[int] = ()) -> None:
    """Derives and saves the statuses of these orders of an incremental job, taking all others as stored.

    `moved` are the writers that have taken their turn since the rows were last derived.
    """
    traces = stored.traces_by_id(row["pk"] for row in rows if row["latest"])
    parents = [pk for pk, attempts in traces.items() if any(a.outcome == Outcome.YIELDED for a in attempts)]
    children = stored.descendants(parents)
    traces |= stored.traces_by_id(row["pk"] for row in children)
    around = boundary.read(job, [*rows, *children], moved)
    _save(*_compute(job, [*rows, *children], traces, around.steps, around.planned, around.known))


def mark_approved(orders: OrderQuerySet) -> None:
    """Marks accepted orders of an incremental job as approved, in one statement.

    They must have no writer ahead and no children. What they need is approved, or they would be held.
    """
    orders.update(approved=True)


def _compute(
    job: Job,
    rows: Sequence[Row],
    traces: Mapping[int, list[Trace]],
    steps: Mapping[int, Step],
    planned: Mapping[int, StepEntry],
    known: Sequence[Known] | None = None,
) -> tuple[Resolution, Changes]:
    """Works out these rows: all of the job's, or those of which the rest is `known`."""
    found = {
        row["pk"]: Evidence(
            attempts=traces.get(row["pk"], ()),
            allowed=steps[row["step"]].attempts,
            dropped_by=row["dropped_by__answer"] or ("cancel" if job.cancelled else ""),
            superseded=row["superseded"],
            confirm=row["confirm"],
            confirmed=row["confirmed"],
        )
        for row in rows
    }
    entries = (
        Entry(
            row["pk"],
            row["key"],
            planned[row["step"]],
            row["position"],
            found[row["pk"]],
            row["needs"],
            row["writes"] if row["shared"] else (),
            row["turn"],
            row["pilot"],
            row["parent"],
            None if known is None or row["status"] in PASSED_OVER else row["ahead"],
        )
        for row in rows
        if row["step"] in planned and not row["superseded"]
    )
    resolution = resolve(planned.values(), entries, known or ())
    derived = ((row, _derived(row, steps[row["step"]], found[row["pk"]], resolution)) for row in rows)
    return resolution, [(row, new) for row, new in derived if any(row[name] != new[name] for name in DERIVED)]


def _save(resolution: Resolution, changes: Changes) -> None:
    """Writes the fields that have changed, and stores the joins that they name."""
    wanted = {base for row, new in changes if new["bases"] != row["bases"] for base in new["bases"]}
    store.put_all(join for name, join in resolution.joins.items() if name in wanted)
    names = [name for name in DERIVED if any(row[name] != new[name] for row, new in changes)]
    singles = [[*(new[name] for name in names), row["pk"]] for row, new in changes if "alike" not in row]
    update_rows(Order, names, singles)
    for row, new in changes:
        if "alike" in row:
            row["alike"].update(**{name: new[name] for name in names})


def _derived(row: Row, step: Step, evidence: Evidence, resolution: Resolution) -> Row:
    """Returns the values that the row's `DERIVED` fields should have."""
    place = resolution.places.get(row["pk"])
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
        "waits_for": resolution.waits_for.get(row["pk"]),
        "ahead": resolution.ahead.get(row["pk"], []),
        "used": evidence.used,
        "agent": step.other_agent(row["assigned"], evidence.failures),
        "latest": evidence.latest.id if evidence.latest else None,
        "turn": _turn(row["turn"], status),
        "confirmed": evidence.confirmed,
    }


def _turn(turn: int | None, status: Status) -> int | None:
    """Returns the order's turn among writers. One that is passed over loses it, and so rejoins last."""
    return None if status in (Status.SUPERSEDED, *PASSED_OVER) else turn
