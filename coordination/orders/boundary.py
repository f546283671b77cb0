"""Reads what some orders start from, so that their statuses can be derived without the rest of the job.

In an incremental job no result is held, so an order's row says all that its dependents need to know.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Q

from coordination.db import sql
from coordination.db.bulk import chunks
from coordination.models import Job, Order, Step
from coordination.orders.stored import Row, step_entry
from coordination.rules.dependencies import Known, Link, Place, StepEntry, link_of
from coordination.rules.queue import QueuePlace
from coordination.rules.status import PASSED_OVER, Status

MEMBERS = """
SELECT o.id, o.step_id, o.status, o.approved, attempt.output
FROM coordination_order o LEFT JOIN coordination_attempt attempt ON attempt.id = o.latest_id
WHERE o.step_id IN (:steps) AND NOT o.superseded AND o.parent_id IS NULL
"""


class Boundary(NamedTuple):
    steps: dict[int, Step]
    planned: dict[int, StepEntry]
    known: list[Known]


def read(job: Job, rows: Sequence[Row], moved: Iterable[int]) -> Boundary:
    """Returns the steps and orders that these rows start from, and the writers that have `moved`."""
    derived = {row["pk"] for row in rows if "alike" not in row}
    singles = [order for order in _singles(job, rows, moved) if order[0] not in derived]
    own = {row["step"] for row in rows}
    steps = _steps(Q(pk__in=own | {order[1] for order in singles}))
    names = {name for pk in own for name in steps[pk].needs}
    whole = _steps(Q(job=job, name__in=names))
    waves = {step.wave_id for step in [*steps.values(), *whole.values()]}
    whole |= _steps(Q(wave__in=waves, kind=Step.Kind.REPAIR, current=True))
    steps |= whole
    planned = {pk: step_entry(step) if pk in own else _as_it_stands(step) for pk, step in steps.items()}

    known = [_known(planned, *order) for order in singles]
    known += _members(planned, whole, but=derived | {each.id for each in known})
    return Boundary(steps, planned, known)


def _steps(which: Q) -> dict[int, Step]:
    return {step.pk: step for step in Step.objects.filter(which).select_related("wave")}


def _as_it_stands(step: Step) -> StepEntry:
    """Returns a step that is only needed. What it needs itself shows in its orders' rows."""
    entry = step_entry(step)
    return replace(entry, needs=(), deferred=entry.deferred and entry.issued_from is None)


def _singles(job: Job, rows: Sequence[Row], moved: Iterable[int]) -> list[tuple[Any, ...]]:
    """Returns the orders that the rows need by id, and the writers ahead of them.

    Their cells are read only for a writer that is passed over: it has no fixed place, and looks for one.
    """
    keys, ids = {key for row in rows for key in row["needs"]}, {pk for row in rows for pk in row["ahead"]}
    columns = ["pk", "step", "status", "approved", "latest__output", "key"]
    if any(row["shared"] and row["status"] in PASSED_OVER for row in rows):
        columns += ["turn", "pilot", "position", "writes"]
        ids.update(moved)
    found = [Order.objects.filter(pk__in=chunk) for chunk in chunks(ids)]
    found += [job.orders.planned().filter(key__in=chunk) for chunk in chunks(keys)]
    return list({order[0]: order for orders in found for order in orders.values_list(*columns)}.values())


def _known(
    planned: Mapping[int, StepEntry],
    pk: int,
    step_id: int,
    status: str,
    approved: bool,
    output: str,
    key: str,
    turn: int | None = None,
    pilot: bool = True,
    position: int = 0,
    writes: Sequence[str] | None = None,
) -> Known:
    step = planned[step_id]
    place = (
        QueuePlace.first_in(step.wave) if writes is None else QueuePlace.of(step.wave, turn, pilot, position)
    )
    cell = writes if writes and status not in PASSED_OVER else ()
    return Known(pk, key, step, _link(pk, status, approved, [output]), place, cell)


def _members(planned: Mapping[int, StepEntry], steps: Collection[int], but: set[int]) -> Iterator[Known]:
    """Yields the orders of these steps, with all those that stand alike as one."""
    groups: dict[tuple[int, str, bool], dict[int, str]] = defaultdict(dict)
    for pk, step, status, approved, output in sql.rows(MEMBERS, steps=list(steps)) if steps else ():
        if pk not in but:
            groups[step, status, bool(approved)][pk] = output
    for (step, status, approved), outputs in groups.items():
        link = _link(max(outputs), status, approved, outputs.values())
        yield Known(0, f"{status} {approved}", planned[step], link, QueuePlace.first_in(planned[step].wave))


def _link(pk: int, status: str, approved: bool, outputs: Iterable[str]) -> Link:
    return link_of(pk, Place(Status(status), (), False, approved, False), outputs)
