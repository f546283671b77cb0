"""Says what submitting a plan would do: what is redone, new, kept and dropped, and at what cost."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain

from coordination.actions.job_limits import Limits
from coordination.actions.recheck_report import RecheckReport
from coordination.orders.amendments import Amendment
from coordination.queries.estimates import Escalation, at_cost
from coordination.review import rechecks
from coordination.rules.effects import Effect, Extent
from coordination.rules.text import counted, some


@dataclass(frozen=True)
class PlanDiff:
    """What a submission would do to a job. A cost is None where it is not known."""

    opening: str
    limits: Limits
    redone: dict[str, list[str]] = field(default_factory=dict)  # the ids of orders, by what changed
    by_hand: list[str] = field(default_factory=list)  # those of them whose result is a person's work
    cost: Decimal | None = Decimal(0)
    new: int = 0
    unstarted: int = 0  # how many of the new ones the job has already: they changed before any work on them
    new_cost: Decimal | None = Decimal(0)
    to_run: Collection[str] = field(default=(), repr=False)  # the ids of the orders that both costs are for
    escalation: Escalation = field(default_factory=Escalation)  # of those orders
    uncounted: list[str] = field(default_factory=list)  # steps whose orders are known only later
    kept: int = 0
    held: list[str] = field(default_factory=list)  # the ids of those kept although the change outdates them
    reverted: list[str] = field(default_factory=list)  # the ids of orders that go back to an earlier result
    returned: list[str] = field(default_factory=list)  # the ids of dropped results that come back
    dropped: list[str] = field(default_factory=list)  # the ids of results that the plan no longer has
    dropped_approved: int = 0
    withdrawn: list[str] = field(default_factory=list)  # the same, of orders without a result
    downstream: int = 0  # kept results that are redone if what they started from comes out differently
    downstream_cost: Decimal | None = Decimal(0)
    readings_restarted: int = 0  # of those without a verdict, since their reviewer changes
    readings_withdrawn: int = 0  # the same, since their reviewer or their task has gone
    readings_added: int = 0  # to show a changed tolerance on the batches that wait
    readings_added_cost: Decimal | None = Decimal(0)
    removed_files: list[str] = field(default_factory=list)
    recheck: RecheckReport = field(default_factory=RecheckReport)  # its failures are among those redone
    amendments: list[Amendment] = field(default_factory=list, repr=False)
    rechecked: rechecks.RecheckResults = field(default_factory=rechecks.RecheckResults, repr=False)
    kept_checks: list[str] = field(default_factory=list)  # a sentence for each that comes or goes
    needs_consent: bool = False  # work that was paid for is paid for again, or gives way to new orders

    @property
    def redone_count(self) -> int:
        return sum(map(len, self.redone.values()))

    @property
    def dropped_count(self) -> int:
        return len(self.dropped) + len(self.withdrawn)

    @property
    def restored(self) -> list[str]:
        """The ids of the orders that get a result which the job had before."""
        return [*self.reverted, *self.returned]

    @property
    def total_cost(self) -> Decimal | None:
        """The cost of the orders that are certain to run."""
        costs = [self.cost, self.new_cost, self.recheck.readings_cost, self.readings_added_cost]
        return None if None in costs else sum(filter(None, costs), Decimal(0))

    @property
    def effect(self) -> Effect:
        cost, further, budget = self.total_cost, self.downstream_cost, self.limits.budget
        readings = self.readings_restarted + self.readings_added + self.recheck.readings
        extent = Extent(
            orders=self.redone_count + self.new + self.dropped_count + len(self.restored),
            starts=self.redone_count + self.new + readings,
            undoes=self.redone_count + len(self.dropped) + len(self.reverted) + self.downstream,
            drops=len(self.withdrawn),
            cost=math.inf if cost is None or further is None else float(cost + further),
            budget=math.inf if budget is None else float(budget),
            approved=self.dropped_approved,
        )
        return Effect(str(self), extent)

    @property
    def one_line(self) -> str:
        return " ".join(str(self).split())

    def __str__(self) -> str:
        kept = (text if text.endswith((".", "?", "!")) else f"{text}." for text in self.kept_checks)
        checks = chain(kept, self.recheck.told())
        parts = [self._redoing(), checks, self.drops(), self._restoring(), self._others(), self._readings()]
        return "\n".join(chain(*parts, self.limits.told(self.total_cost)))

    def consequences(self) -> Iterator[str]:
        """Yields what a change of checks alone does, beyond what `recheck.sentence` says."""
        yield from filter(None, [str(self.escalation)])
        yield from chain(self._replacing(), self.recheck.others(), self._restoring(), self._readings())
        if self.downstream:
            results = counted(self.downstream, "result")
            yield f"{results} will be redone if what they start from changes{at_cost(self.downstream_cost)}."
        if self.total_cost or self.total_cost is None:
            yield " ".join(self.limits.told(self.total_cost))

    def drops(self) -> Iterator[str]:
        """Yields the sentences about the orders and files that the job will no longer have."""
        if self.dropped:
            results = f"{counted(len(self.dropped), 'result')} ({self.dropped_approved:,} approved)"
            yield f"Drops {results} that the plan no longer has: {some(self.dropped, 3)}."
        if self.withdrawn:
            orders = counted(len(self.withdrawn), "order")
            yield f"Drops {orders} without a result: {some(self.withdrawn, 3)}."
        if self.removed_files:
            files = counted(len(self.removed_files), "file")
            yield f"Removes {files} from the job: {some(self.removed_files, 8)}."

    def _redoing(self) -> Iterator[str]:
        count = self.redone_count
        redone = f": {counted(count, 'order')} will be redone{at_cost(self.cost)}" if count else ""
        yield f"{self.opening}{redone}."
        for what, keys in self.redone.items():
            cause = what.replace("input files", "inputs")  # a row is one too, but JSON has the key as it is
            yield f"  {len(keys):,} for a change in {cause}: {some(keys, 3)}."
        yield from self._replacing()

    def _replacing(self) -> Iterator[str]:
        if self.by_hand:
            yield f"That replaces work done by hand: {some(self.by_hand, 3)}."

    def _restoring(self) -> Iterator[str]:
        if len(self.reverted) == 1:
            yield f"{self.reverted[0]} goes back to its earlier result."
        elif self.reverted:
            yield f"{len(self.reverted):,} orders go back to their earlier results: {some(self.reverted, 3)}."
        if count := len(self.returned):
            verb = "comes" if count == 1 else "come"
            yield f"{counted(count, 'dropped result')} {verb} back: {some(self.returned, 3)}."

    def _readings(self) -> Iterator[str]:
        if self.readings_added:
            yield (
                f"To show the tolerance, the reviewer reads {counted(self.readings_added, 'more output')}"
                f"{at_cost(self.readings_added_cost)}. Each defect adds to that, and so do later batches."
            )
        if self.readings_restarted:
            yield f"Runs {counted(self.readings_restarted, 'pending reading')} again, under the changed plan."
        if self.readings_withdrawn:
            readings = counted(self.readings_withdrawn, "pending reading")
            yield f"Withdraws {readings}, as the plan no longer has that reviewer or that task."

    def _others(self) -> Iterator[str]:
        added, cost = self.new - self.unstarted, at_cost(self.new_cost)
        if added:
            changed = f" and changes {self.unstarted:,} not yet started" * bool(self.unstarted)
            yield f"Adds {counted(added, 'new order')}{changed}{cost}."
        elif self.unstarted:
            yield f"Changes {counted(self.unstarted, 'order')} not yet started{cost}."
        yield from filter(None, [str(self.escalation)])
        if self.uncounted:
            yield f"The orders of {some(self.uncounted)} come later, and are not counted."
        if self.kept:
            yield f"Keeps {counted(self.kept, 'order')}."
        if self.held:
            yield f"This change outdates {counted(len(self.held), 'kept result')}: {some(self.held)}."
        if self.downstream:
            yield (
                f"{self.downstream:,} of those kept will be redone if what they start from comes out changed"
                f"{at_cost(self.downstream_cost)}."
            )
