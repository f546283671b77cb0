"""Picks real outputs of a step, and makes damaged copies of them in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from posixpath import splitext
from typing import Self

from coordination.db import store
from coordination.models import Order, Sample, Step
from coordination.plans.spec import CheckSpec
from coordination.rules.damage import PAGES, Damage, damaged
from coordination.rules.files import Change, Output, Read, Tree, digest
from coordination.rules.limits import MB
from coordination.rules.status import Status
from coordination.screening import Case, measure, screen
from workers import checker
from workers.checker.comparisons import case_of
from workers.checker.subject import Subject

REAL = 50  # outputs that an offered check must pass
DAMAGED = 3  # outputs of which copies are damaged
LARGEST = MB  # of an output
PROSE = {*PAGES, ".txt"}
OWN_INPUT = CheckSpec(avoids=["copy"])


@dataclass(frozen=True)
class Example:
    """An output of an order: a real one, or a damaged copy."""

    order: Order
    output: Output
    tree: Tree
    read: Read
    damage: Damage | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)  # what the damage made, by digest

    def passes(self, checks: Sequence[CheckSpec] | None = None) -> bool:
        """Returns whether it passes these built-in checks, or else those of its order."""
        terms = self._terms if checks is None else replace(self._terms, checks=checks)
        return checker.check_built_in(self.tree, self.output.changes, terms, self._read).passed

    def case(self, spec: CheckSpec = OWN_INPUT) -> Case:
        subject = Subject(self.tree, self.output.changes, self.order.cell, self._read)
        return case_of(spec, subject, self.order.reads, self.order.variables, self.order.task)

    @cached_property
    def main(self) -> tuple[str, str]:
        """The path and the text of its longest file, which is the one to damage."""
        return max(self.case().outputs.items(), key=lambda file: len(file[1]), default=("", ""))

    def with_text(self, damage: Damage, text: str) -> Self:
        data = text.encode()
        changes = [
            c._replace(after=digest(data), link="") if c.path == self.main[0] else c
            for c in self.output.changes
        ]
        if damage == Damage.UNCHANGED and self.edits:
            changes = []
        output = Output(tuple(changes), self.output.bases)
        return replace(self, output=output, damage=damage, files={digest(data): data})

    @property
    def edits(self) -> bool:
        """Whether its longest file was there before."""
        return any(change.path == self.main[0] and change.before for change in self.output.changes)

    @cached_property
    def _terms(self) -> checker.Terms:
        return checker.Terms.of(self.order)

    def _read(self, name: str) -> bytes:
        return self.files[name] if name in self.files else self.read(name)


def real_outputs(step: Step) -> list[Example]:
    """Returns passing outputs from all over the step, without those that a verdict or a flag doubts.

    A check that would have caught a real fault is the very one to offer.
    """
    done = step.orders.planned().filter(status=Status.DONE).order_by("position")
    ids = list(done.exclude(latest__sample__verdict=Sample.Verdict.DEFECT).values_list("pk", flat=True))
    spread = {ids[n * len(ids) // REAL] for n in range(REAL)} if ids else ()
    found, read = [], cache(store.read)
    for order in done.filter(pk__in=spread).select_related("latest"):
        output = store.output(order.latest.output if order.latest else "")
        if _size(output.changes) <= LARGEST:
            example = Example(order, output, store.tree(step.job, output.bases), read)
            if example.main[1].strip() and example.passes():
                found.append(example)
    flagged = screen({n: measure(example.case()) for n, example in enumerate(found)})
    return [example for n, example in enumerate(found) if n not in flagged] or found


def damaged_copies(real: Sequence[Example]) -> Iterator[Example]:
    for place in sorted({n * len(real) // DAMAGED for n in range(DAMAGED)} if real else ()):
        example, others = real[place], [*real[place + 1 :], *real[:place]]
        other = next((each.main[1] for each in others if each.main[1] != example.main[1]), None)
        for damage, text in damaged(example.main[1], other, _given(example, others)):
            yield example.with_text(damage, text)


def longest_cell(order: Order) -> tuple[str, str, str] | None:
    """Returns the variable, the column and the text of the longest cell of the order's rows."""
    rows = {name: row for name, row in order.variables.items() if isinstance(row, dict)}
    cells = [
        (name, key, str(cell)) for name, row in rows.items() for key, cell in row.items() if key != "_key"
    ]
    return max(sorted(cells), key=lambda cell: len(cell[2]), default=None)


def _given(example: Example, others: Sequence[Example]) -> str | None:
    """Returns the input that could be handed in as the output, if there is one of that form."""
    path, inputs = example.main[0], example.case().inputs
    if example.edits:
        return None if example.order.allow_unchanged else inputs.get(path)
    if not inputs:
        cell = longest_cell(example.order)
        return cell[2] if cell and _form(path) == "prose" else None
    common = others[-1].case().inputs if others else {}  # such as a glossary
    alike = [name for name in inputs if _form(name) == _form(path)]
    return inputs[min(alike, key=common.__contains__)] if alike else None


def _form(path: str) -> str:
    suffix = splitext(path)[1].lower()
    return "prose" if suffix in PROSE else suffix


def _size(changes: Sequence[Change]) -> int:
    return sum(store.sizes(change.after for change in changes if change.after).values())
