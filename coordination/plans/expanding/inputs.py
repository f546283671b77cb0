"""Checks that an order can ever find a file: in the snapshot, or from something that it needs."""

from collections.abc import Iterator, Mapping
from functools import cache

from coordination.plans.expanding.forms import StepForm
from coordination.plans.expanding.planned_orders import PlannedOrder
from coordination.plans.paths import Listing
from coordination.rules.alternatives import plain_step
from coordination.rules.cells import Cell, Index, is_literal, prefix, show
from coordination.rules.inputs import MOST_MATCHES
from coordination.rules.reach import step_of
from coordination.rules.text import quote


class Inputs:
    def __init__(
        self, snapshot: Listing, forms: Mapping[str, StepForm], orders: Mapping[str, PlannedOrder]
    ) -> None:
        self.snapshot, self.forms, self.orders = snapshot, forms, orders
        self._cells: dict[str, Index[str]] = {}
        self._ancestors: dict[str, list[str]] = {}
        self._found: dict[tuple[str, str], str | None] = {}
        self._matches = cache(lambda pattern: len(snapshot.select(pattern)))
        self.by_step: dict[str, list[PlannedOrder]] = {}

    def resolve(self, pattern: str, step: str, needs: list[str]) -> str:
        """Returns the pattern of something that an order reads, widened if it names a folder.

        Raises ValueError if it is not in the snapshot, and nothing that the order needs writes it.
        """
        if inside := self.snapshot.inside(pattern):
            return inside
        if self.snapshot.contents(pattern):
            return pattern
        written = next(self._writers(pattern, step, needs), None)
        if written is None:
            raise ValueError(self._missing(pattern, step))
        is_folder = is_literal(pattern) and prefix(written).startswith(show(pattern) + "/")
        return f"{pattern}/**" if is_folder else pattern

    def has_own(self, reads: list[str], writes: list[str], step: str, needs: list[str]) -> bool:
        """Returns whether an order will have files of its own to compare its output with."""
        return any(self._matches(pattern) <= MOST_MATCHES for pattern in reads) or any(
            self.snapshot.contents(pattern) or any(self._writers(pattern, step, needs)) for pattern in writes
        )

    def _writers(self, pattern: str, step: str, needs: list[str]) -> Iterator[str]:
        """Yields the overlapping patterns that the order's needs write, directly or not."""
        wanted, steps = Cell([pattern]), dict.fromkeys(self.forms[step].step.needs)
        pending, seen = list(needs), set(needs)
        while pending:
            name = pending.pop()
            if not (order := self.orders.get(name)):  # issued earlier: only its step is known here
                steps[step_of(name)] = None
                continue
            yield from (path for path in order.writes if path == pattern or Cell([path]).overlaps(wanted))
            steps |= dict.fromkeys(self.forms[order.step].step.needs)
            pending += [need for need in order.needs if need not in seen]
            seen.update(order.needs)
        for name in steps:
            for ancestor in self._lineage(name):
                if written := self.written(pattern, ancestor):
                    yield written

    def _lineage(self, step: str) -> list[str]:
        """Returns a step and every step that it needs, directly or not."""
        if step not in self._ancestors:
            lineage, seen = [step], {step}
            for name in lineage:
                lineage += [parent for parent in self.forms[name].step.parents if parent not in seen]
                seen.update(self.forms[name].step.parents)
            self._ancestors[step] = lineage
        return self._ancestors[step]

    def written(self, pattern: str, step: str) -> str | None:
        """Returns a pattern that the step may write and that overlaps this one, or None."""
        if step not in self._cells:
            self._cells[step] = Index()
            exact = [path for order in self.by_step.get(step, []) for path in order.writes]
            for path in exact or [path for form in self.forms[step].writes for path in form.reach()]:
                self._cells[step].put(path, path)
        if (pattern, step) not in self._found:
            self._found[pattern, step] = next(self._cells[step].overlapping(pattern), None)
        return self._found[pattern, step]

    def _missing(self, pattern: str, step: str) -> str:
        writers = (
            name
            for name in self.forms
            if plain_step(name) != plain_step(step) and self.written(pattern, name)
        )
        writer = next(writers, None)
        hint = f" Does this step need {writer!r}?" if writer else self.snapshot.hint(pattern)
        return (
            f"{quote(show(pattern))} is not in the source, and nothing that the order needs writes it.{hint}"
        )
