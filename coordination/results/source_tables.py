"""Finds the table that a step's orders come from, and reads as little of it as will do."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job, Step
from coordination.plans.paths import tidy
from coordination.plans.spec import EachSpec
from coordination.plans.tables import Table, read_table
from coordination.rules import links
from coordination.rules.limits import KB

TOP_BYTES = 64 * KB


@dataclass(frozen=True)
class SourceTable:
    step: Step
    variable: str
    each: EachSpec

    @classmethod
    def of(cls, step: Step) -> Self | None:
        found = tables_of(step.job).get(step.name)
        return cls(step, *found) if found else None

    @property
    def path(self) -> str:
        return tidy(self.each.rows or "")

    def read(self) -> Table:
        """Returns the table, without its rows if the step's orders hold them all as they are.

        The top of the file then gives the header. A workbook has no top to cut off, and is read whole.
        """
        digest, orders = self._digest(), self.step.orders.planned()
        first = orders.values_list("variables", flat=True).first()
        if not first or orders.exclude(kept_for="").exists():
            return self._read_whole(digest)
        held = [name for name in first[self.variable] if name != "_key"]
        with suppress(BadInput):
            top = read_table(self.path, _whole_rows(store.head(digest, TOP_BYTES)), self.each)
            if set(top.columns) - {"_key"} == set(held):
                return replace(top, rows=[])
        return replace(self._read_whole(digest), rows=[])

    def _read_whole(self, digest: str) -> Table:
        plain = store.source(self.step.job).plain
        return read_table(self.path, store.read(digest), self.each, allow_empty=True, plain=plain)

    def _digest(self) -> str:
        step, earlier = self.step, self.each.from_
        if earlier and (not step.issued_from or step.problem):
            raise Refused(f"{step} has no table yet: it comes from the approved output of {earlier}.")
        tree = store.tree(step.job, step.issued_from if earlier else ())
        return links.followed([self.path], tree.get)[self.path]


def tables_of(job: Job) -> dict[str, tuple[str, EachSpec]]:
    """Returns, for each step that reads a table, the first variable that does."""
    tables: dict[str, tuple[str, EachSpec]] = {}
    for spec in store.plan(job).steps:
        for variable, each in spec.each.items():
            if isinstance(each, EachSpec) and each.rows:
                tables.setdefault(spec.id, (variable, each))
    return tables


def _whole_rows(start: bytes) -> bytes:
    """Cuts the start of a file at its last line break outside quotes."""
    if len(start) < TOP_BYTES:
        return start
    lines, quotes = start.split(b"\n"), start.count(b'"')
    while lines:
        quotes -= lines.pop().count(b'"')
        if quotes % 2 == 0:
            break
    return b"\n".join(lines)
