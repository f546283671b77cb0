"""Presents what an order was given, and what an attempt made of it."""

import json
from dataclasses import dataclass
from functools import cached_property

from django.utils.safestring import SafeString

from coordination.db import store
from coordination.models import Attempt, Decision, Order
from coordination.queries import drafts, inputs
from coordination.rules.files import Change, digest_at
from coordination.rules.text import named_in, trimmed
from dashboard.pages.rendering import files, text
from dashboard.pages.rendering.files import Shown

FILES = 3  # on each side. The rest are a link away.
LINKED = 100


@dataclass
class Work:
    order: Order
    attempt: Attempt | None = None

    @cached_property
    def _reads(self) -> list[tuple[str, str]]:
        return list(inputs.files_of(self.order, (self.attempt or self.order).bases).items())

    @cached_property
    def inputs(self) -> list[Shown]:
        return [files.stored(path, digest) for path, digest in self._reads[:FILES]]

    @property
    def more_inputs(self) -> list[tuple[str, str]]:
        return self._reads[FILES:LINKED]

    @property
    def unlisted_inputs(self) -> int:
        return max(len(self._reads) - LINKED, 0)

    @cached_property
    def rows(self) -> list[tuple[str, SafeString | None]]:
        """The variables that are rows of a table. The others stand in the order's id."""
        return [(name, _fields(row)) for name, row in self.order.variables.items() if isinstance(row, dict)]

    @cached_property
    def sent_back(self) -> Decision | None:
        """The note that this round's output is to answer, so that its reader knows what to look for."""
        if not self.attempt or self.attempt.round == 1:
            return None
        noted = self.order.decisions.filter(answer__in=["redo", "retry"], at__lte=self.attempt.started_at)
        return noted.exclude(note="").last()

    @cached_property
    def changes(self) -> list[Change]:
        """The attempt's changes, with those that its failure names first."""
        if not self.attempt:
            return []
        changes = store.output(self.attempt.output).changes
        named = named_in(self.attempt.reason, (change.path for change in changes))
        return sorted(changes, key=lambda change: change.path not in named)

    @cached_property
    def outputs(self) -> list[Shown]:
        return [files.changed(change) for change in self.changes[:FILES]]

    @property
    def more_outputs(self) -> int:
        return max(len(self.changes) - FILES, 0)


def _fields(row: dict[str, object]) -> SafeString | None:
    cells = {column: trimmed(str(cell), 2000) for column, cell in row.items() if column != "_key"}
    return text.fields(json.dumps(cells))


def between(earlier: Attempt, later: Attempt) -> list[Shown]:
    """Returns the files that two attempts left differently, as diffs."""
    old, new = ({c.path: c for c in store.output(each.output).changes} for each in (earlier, later))
    ends = {
        path: (
            old[path].after if path in old else new[path].before,
            new[path].after if path in new else old[path].before,
        )
        for path in sorted(old | new)
    }
    differing = [Change(path, before, after) for path, (before, after) in ends.items() if before != after]
    shown = [files.changed(change) for change in differing[:FILES]]
    for each in shown:
        del each.views[1:]
    if len(differing) > FILES:
        shown[-1].remarks.append(f"{len(differing) - FILES:,} more files differ.")
    return shown


@dataclass(frozen=True)
class Clash:
    earlier: Shown  # as the job has it now
    later: Shown  # as the order handed it in


def clashes(order: Order, attempt: Attempt) -> list[Clash]:
    """Returns both sides of the first clashes, each as its changes to what the attempt started from."""
    tree = store.tree(order.job, order.bases)
    return [
        Clash(
            files.changed(Change(change.path, change.before, digest_at(tree, change.path))),
            files.changed(change),
        )
        for change in drafts.fit(order, attempt).clashing[:10]
    ]
