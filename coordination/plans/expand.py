"""Expands a plan into orders, given a snapshot."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from coordination.plans.errors import at
from coordination.plans.expanding.checks import (
    check_regex,
    check_schema_file,
    check_usable_schema,
    guarded_by,
)
from coordination.plans.expanding.expander import Expander
from coordination.plans.expanding.planned_orders import PlannedOrder
from coordination.plans.expanding.variables import Variable
from coordination.plans.paths import checked, pattern_of
from coordination.plans.reading import PlanFile
from coordination.plans.waves import PlannedStep
from coordination.rules.cells import escape, is_literal, show
from coordination.rules.files import Read, Tree
from coordination.rules.reach import step_of
from coordination.rules.text import quote

__all__ = ["Expansion", "PlannedOrder", "expand", "expand_step", "guarded_by"]
from coordination.rules.alternatives import without_placeholders


@dataclass(frozen=True)
class Expansion:
    steps: list[PlannedStep]
    orders: list[PlannedOrder]
    warnings: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """How many of the orders will run."""
        return len(without_placeholders(order.id for order in self.orders))


def expand(file: PlanFile, tree: Tree, read: Read) -> Expansion:
    """Returns a plan's steps, the orders of those that are not deferred, and warnings. Raises PlanError."""
    with file.placing_mistakes():
        expander = Expander(file, tree, read, {})
        variables = {step.id: expander.load(step, {}) for step in expander.steps}  # counts before it builds
        for step in sorted(expander.steps, key=lambda step: step.wave):
            _check_schemas(expander, step)
            if not step.deferred:
                expander.build_orders(step, variables[step.id])
        _check_wave_checks(expander)
    orders = [order for step in expander.steps for order in expander.inputs.by_step.get(step.id, [])]
    return Expansion(expander.steps, orders, _warnings(expander, chain(*variables.values()), tree))


def _warnings(expander: Expander, variables: Iterable[Variable], tree: Tree) -> list[str]:
    warnings = [text for variable in variables for text in variable.warnings]
    warnings += filter(None, (_overwriting(orders, tree) for orders in expander.inputs.by_step.values()))
    return list(dict.fromkeys(warnings))


def _overwriting(orders: Sequence[PlannedOrder], tree: Tree) -> str:
    """Returns a warning if several orders make the same new file and nothing else, or "".

    They have most likely lost a variable.
    """
    sole = Counter(order.writes[0] for order in orders if len(order.writes) == 1)
    for pattern, count in sole.most_common(1):
        if count > 1 and is_literal(pattern) and show(pattern) not in tree:
            return (
                f"{count:,} orders of {orders[0].step} write {quote(show(pattern))}, one after the other, "
                "and only the last version is exported. If each is to have its own file, name every "
                "variable in `writes`."
            )
    return ""


def expand_step(
    file: PlanFile,
    step_id: str,
    tree: Tree,
    read: Read,
    outputs: Mapping[str, Tree],
    known: Mapping[str, str],
) -> Expansion:
    """Expands a deferred step, given what its sources wrote and the job's order digests by id."""
    others = {name: value for name, value in known.items() if step_of(name) != step_id}
    with file.placing_mistakes():
        expander = Expander(file, tree, read, others)
        step = expander.forms[step_id].step
        written = {source: outputs.get(source, {}) for source in step.sources}
        variables = expander.load(step, written)
        orders = expander.build_orders(step, variables)
    return Expansion([step], orders, _warnings(expander, variables, tree))


def _check_wave_checks(expander: Expander) -> None:
    for index, check in enumerate(expander.plan.wave_checks):
        with at("wave_checks", index):
            if check.compares:
                raise ValueError("A wave has no input to compare with. Put this check in a step.")
            if check.matches:
                check_regex(check.matches)
            pattern_of(check.file or "**")
            if isinstance(check.schema_, dict):
                check_usable_schema(check.schema_)
            elif check.schema_:
                path = checked(posixpath.normpath(check.schema_))
                if path in expander.snapshot.tree:
                    check_schema_file(path, expander.snapshot.tree, expander.read)
                elif not any(expander.inputs.written(escape(path), step) for step in expander.forms):
                    raise ValueError(f"There is no file {quote(path)}.{expander.snapshot.hint(escape(path))}")


def _check_schemas(expander: Expander, step: PlannedStep) -> None:
    for check in expander.forms[step.id].checks:
        if schema := check.fields.get("schema"):
            with at(*check.location, "schema"):
                if isinstance(schema, dict):
                    check_usable_schema(schema)
                elif checked(schema) in expander.snapshot.tree:
                    check_schema_file(schema, expander.snapshot.tree, expander.read)
                else:
                    expander.inputs.resolve(escape(schema), step.id, step.parents)
