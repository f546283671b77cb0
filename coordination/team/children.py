"""Lets an attempt spawn child orders.

A child has its parent's agent, part of its cell and the same budget, so it gains nothing. The children wait
while the attempt that spawned them runs. It then ends as yielded, they start from its draft, and the parent
runs again with its draft and their outputs in its workbench.
"""

from collections.abc import Sequence

from coordination.db.locking import locked_for
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Attempt, Order, Step
from coordination.models.orders import OrderQuerySet
from coordination.orders import statuses, transitions
from coordination.orders.issuing import added_order
from coordination.plans.spec.values import check_name
from coordination.rules import cells, limits
from coordination.rules.cells import Cell
from coordination.rules.outcomes import Outcome
from coordination.rules.status import UNFINISHED, WITH_RESULT
from coordination.team.attempts import check_size, live

AT_ONCE = 200  # children of one attempt
YIELDS = 20  # in one round


def spawn(attempt_id: int, name: str, task: str, writes: Sequence[str], check: str = "") -> Order:
    check_size("A child's task", len(f"{task}{check}".encode()))
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        parent = attempt.order
        _admit(attempt)
        if check and not _has_shell(attempt):
            raise Refused("A child's check is a command, and this agent may not run any.")
        try:
            key = f"{parent.key}/{check_name(name)}"
        except ValueError as error:
            raise BadInput(str(error)) from error
        if attempt.job.orders.current().filter(key=key).exists():
            raise Refused(f"There is already an order {key}.")
        Attempt.objects.filter(pk=attempt.pk).update(spawned=True)
        return added_order(
            parent.step,
            key=key,
            parent=parent,
            spawned_in=attempt.number,
            position=parent.position,
            held=True,
            assigned_id=parent.agent_id or parent.assigned_id,
            task=task,
            variables=parent.variables | {"child": name},
            reads=parent.reads,
            writes=_cell(attempt, writes),
            checks=[{"run": check}] if check else [],
        )


def _admit(attempt: Attempt) -> None:
    """Refuses an attempt that may not spawn another child."""
    order = attempt.order
    depth, ancestor = 0, order.parent
    while ancestor:
        depth, ancestor = depth + 1, ancestor.parent
    if order.step.kind not in (*Step.FROM_PLAN, Step.Kind.REPAIR) or order.confirm:
        raise Refused("A reading, a lane and a confirm step cannot spawn.")
    if depth >= limits.SPAWN_DEPTH:
        raise Refused(f"Children go at most {limits.SPAWN_DEPTH} deep. Do this one yourself.")
    if children_of(attempt).count() >= AT_ONCE or attempt.job.orders.count() >= limits.ORDERS:
        raise Refused(
            f"An attempt spawns at most {AT_ONCE} children, and a job has at most {limits.ORDERS:,} orders."
        )
    if order.attempts.filter(round=order.round, outcome=Outcome.YIELDED).count() >= YIELDS:
        raise Refused(f"This order has waited for children {YIELDS} times. Finish it yourself.")


def _has_shell(attempt: Attempt) -> bool:
    spec = attempt.agent.spec if attempt.agent else None
    return spec is not None and (spec.tools is None or spec.command is not None or "run" in spec.tools)


def _cell(attempt: Attempt, writes: Sequence[str]) -> list[str]:
    """Returns a child's cell, which must lie inside its parent's and apart from its siblings'."""
    if not writes:
        raise BadInput("A child needs at least one path to write.")
    own = attempt.order.cell
    patterns = [f"{path}**" if path.endswith("/") else path for path in writes]
    for pattern in patterns:
        try:
            cells.check_path(cells.show(pattern))
        except ValueError as error:
            raise BadInput(f"{pattern}: {error}") from error
        if not _within(pattern, own):
            raise Refused(f"{pattern} is not inside your cell: {', '.join(map(cells.show, own.patterns))}.")
    for sibling in children_of(attempt).unfinished().only("key", "writes"):
        if sibling.cell.overlaps(Cell(patterns)):
            raise Refused(
                f"That cell overlaps that of {sibling.key}. Children run at once, so each needs its own."
            )
    return patterns


def _within(pattern: str, cell: Cell) -> bool:
    """Returns whether the pattern lies inside the cell.

    A glob must be one of the cell's own, or lie under one that ends in `**`.
    """
    if cells.is_literal(pattern):
        return cell.covers(cells.show(pattern))
    folders = [own.removesuffix("**") for own in cell.patterns if own == "**" or own.endswith("/**")]
    return pattern in cell.patterns or pattern.startswith(tuple(folders))


def cancel(attempt_id: int, name: str) -> Order:
    with locked_for(Attempt, attempt_id):
        attempt = live(attempt_id)
        keys = [name, f"{attempt.order.key}/{name}"]
        child = attempt.order.children.current().unfinished().filter(key__in=keys).first()
        if child is None:
            raise NotFound(f"You have no unfinished child {name!r}.")
        decision = transitions.decide(attempt.job, "cancel", attempt.order.key)
        transitions.skip_or_cancel(attempt.job, [child], decision)
        statuses.refresh_status(child, dropped_by=decision)
        return child


def children_of(attempt: Attempt) -> OrderQuerySet:
    return attempt.order.children.current().filter(spawned_in=attempt.number)


def release(attempt: Attempt) -> None:
    """Lets an ended attempt's children start if it yielded, and supersedes them otherwise."""
    spawned = list(children_of(attempt).select_related("job", "step", "dropped_by"))
    if attempt.outcome == Outcome.YIELDED:
        facts: dict[str, object] = {"bases": [attempt.output], "held": False}
    else:
        transitions.supersede(attempt.job, spawned)
        facts = {"superseded": True}
    for child in spawned:
        statuses.refresh_status(child, [], **facts)


def last_yield(order: Order) -> Attempt | None:
    """Returns the round's last attempt that yielded, if it has today's bases.

    One on other bases would undo what has changed under it.
    """
    attempt = order.attempts.filter(round=order.round, outcome=Outcome.YIELDED).order_by("number").last()
    return attempt if attempt and attempt.bases == order.bases else None


def carried(attempt: Attempt) -> list[str]:
    """Returns the outputs that a parent goes on from: its own draft, then its children's."""
    results = children_of(attempt).filter(status__in=WITH_RESULT).order_by("pk")
    return [attempt.output, *results.values_list("latest__output", flat=True)]


def awaited(child: Order) -> bool:
    """Returns whether the child's parent still waits for it."""
    parent = child.parent
    return parent is not None and parent.started == child.spawned_in and parent.status in UNFINISHED
