"""Finds the files that an order reads, and those among them that its whole step shares."""

from collections.abc import Sequence

from coordination.db import store
from coordination.plans.spec import StepSpec
from coordination.rules import links
from coordination.rules.cells import Cell, is_literal, prefix
from workers.attempts.context import AttemptContext


def reads(context: AttemptContext) -> list[str]:
    return list(links.followed(_select(context, context.order.reads), context.tree.get))


def _select(context: AttemptContext, patterns: Sequence[str]) -> list[str]:
    """Returns the tree's paths that match, without going through all of a large one."""
    cell, starts = Cell(patterns), [prefix(pattern) for pattern in patterns if not is_literal(pattern)]
    near = {
        path
        for start in starts
        for path in store.paths_starting_with(start, context.order.job, context.bases)
    }
    return cell.select(near | {path for path in cell.literals if path in context.tree})


def repeated_step(context: AttemptContext) -> StepSpec | None:
    """Returns the order's step in the plan, if that gives an order for each of several values."""
    return next(
        (step for step in context.plan.all_steps if step.id == context.order.step.name and step.each), None
    )


def shared_reads(context: AttemptContext, step: StepSpec) -> set[str]:
    """Returns the inputs that the step names without a variable."""
    return set(_select(context, [pattern for pattern in context.order.reads if pattern in step.reads]))
