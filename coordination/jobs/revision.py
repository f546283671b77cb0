"""What running a changed plan would redo, why, and at what cost."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from django.db.models import QuerySet

from coordination.cards.estimates import at_cost, estimate
from coordination.jobs import fanout, issuing
from coordination.jobs.submission import Submission
from coordination.models import Job, Order, Step
from coordination.rules.cells import Index
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.words import counted, some

Place = tuple[int, float]  # among overlapping writers: a wave, and a turn in it

RENAMED = "its id and its contents"
PARTS = {
    "task": "its task",
    "agent": "its agent",
    "needs": "what it needs",
    "cell": "its cell",
    "checks": "its checks",
    "inputs": "its input files",
}


@dataclass(frozen=True)
class Revision:
    redone: dict[str, list[str]]  # the ids of orders, by what changed
    cost: Decimal | None
    new: int
    kept: int
    removed: int
    downstream: int  # kept results that are redone if what they started from comes out differently
    downstream_cost: Decimal | None

    def __bool__(self) -> bool:
        """Whether work that was paid for is at stake."""
        return bool(self.redone or self.downstream)

    def __str__(self) -> str:
        count = sum(map(len, self.redone.values()))
        redone = f": {counted(count, 'order')} will be redone{at_cost(self.cost)}" if count else ""
        lines = [f"The plan or its inputs changed{redone}."]
        for what, keys in self.redone.items():
            why = (
                "under new ids, in place of as many that go" if what == RENAMED else f"for a change in {what}"
            )
            lines.append(f"  {len(keys):,} {why}: {some(keys, 3)}")
        rest = {"kept": self.kept, "new": self.new, "no longer in the plan": self.removed}
        if tally := ", ".join(f"{number:,} {what}" for what, number in rest.items() if number):
            lines.append(f"{'Other orders' if count else 'Orders'}: {tally}.")
        if self.downstream:
            lines.append(
                f"{self.downstream:,} of those kept will be redone if what they start from comes out changed"
                f"{at_cost(self.downstream_cost)}."
            )
        return "\n".join(lines)


def revision(job: Job, submission: Submission, keep: Collection[str] = ()) -> Revision:
    drafts = [*submission.expansion.orders, *fanout.redraft(job, submission)]
    matching = issuing.match(issuing.issued(job.steps.filter(kind=Step.Kind.PLAN)), drafts, keep)
    fresh = {draft.id: draft for draft in matching.fresh}
    worked = [
        order for order in matching.outdated if order.status in (*WITH_RESULT, Status.RUNNING) or order.used
    ]

    redone = defaultdict(list)
    for order in worked:
        if draft := fresh.get(order.key):
            changed = [name for part, name in PARTS.items() if order.parts.get(part) != draft.parts.get(part)]
            redone[" and ".join(changed) or "its settings"].append(order.key)

    # Results that go while new orders come are, as far as the bill goes, the same orders under new ids.
    known = {order.key for order in matching.outdated}
    new = [key for key in fresh if key not in known]
    removed = [order for order in worked if order.key not in fresh]
    if renamed := removed[: len(new)]:
        redone[RENAMED] = new[: len(renamed)]

    steps = [order.step_id for order in worked if order.key in fresh] + [order.step_id for order in renamed]
    downstream = _downstream(job, submission, matching)
    return Revision(
        redone=dict(redone),
        cost=estimate(steps),
        new=len(new) - len(renamed),
        kept=len(matching.kept),
        removed=len(removed) - len(renamed),
        downstream=len(downstream),
        downstream_cost=estimate(order.step_id for order in downstream),
    )


def broken_repairs(
    job: Job, before: Iterable[Step], submission: Submission, outdated: Sequence[Order]
) -> QuerySet[Step]:
    """A repair mended its wave as it stood on the earlier ones, so it goes when any of those changes."""
    waves = {draft.id: draft.wave for draft in submission.expansion.steps}
    losing = {order.step_id for order in outdated}
    changed = [
        min(step.wave.number, waves.get(step.name, step.wave.number))
        for step in before
        if step.pk in losing or waves.get(step.name) != step.wave.number
    ]
    repairs = job.steps.filter(kind=Step.Kind.REPAIR, current=True)
    return repairs.filter(wave__number__gte=min(changed)) if changed else repairs.none()


def _downstream(job: Job, submission: Submission, matching: issuing.Matching) -> list[Order]:
    """The kept results that start from something which comes, goes or is redone."""
    results = {key: order for key, order in matching.kept.items() if order.status in WITH_RESULT}
    if not results:
        return []
    steps = {step.pk: step for step in job.steps.select_related("wave")}
    before = [step for step in steps.values() if step.kind == Step.Kind.PLAN and step.current]
    repairs = job.orders.planned().filter(step__in=broken_repairs(job, before, submission, matching.outdated))
    lost = [order for order in [*matching.outdated, *repairs] if order.status in WITH_RESULT]
    mended = {steps[order.step_id].wave.number for order in repairs}

    upset = Upset({step.id for step in submission.expansion.steps if step.wave in mended})
    for order in lost:
        upset.add(order.key, order.writes, (steps[order.step_id].wave.number, order.turn or 0))
    for draft in matching.fresh:
        upset.add(draft.id, draft.writes, (draft.wave, math.inf))  # it joins its wave's queue last

    planned = {step.id: step for step in submission.expansion.steps}
    step_of = {key: planned[key.partition("/")[0]] for key in results}
    places = {key: (step_of[key].wave, order.turn or 0) for key, order in results.items()}
    found = []
    for key in sorted(results, key=places.__getitem__):
        order = results[key]
        if upset.reaches([*step_of[key].needs, *order.needs], order.writes, places[key]):
            upset.add(key, order.writes, places[key])
            found.append(order)
    return found


@dataclass
class Upset:
    """Steps and orders whose outputs may change, and from which place in the queue on their files may."""

    whole: set[str]  # steps that count as changed, with all their orders
    names: set[str] = field(default_factory=set)
    earliest: dict[str, Place] = field(default_factory=dict)
    writers: Index[Place] = field(default_factory=Index)

    def add(self, key: str, writes: Sequence[str], place: Place) -> None:
        self.names |= {key, key.partition("/")[0]}
        for pattern in writes:
            self.earliest[pattern] = min(place, self.earliest.get(pattern, place))
            self.writers.put(pattern, self.earliest[pattern])

    def reaches(self, needs: Sequence[str], writes: Sequence[str], place: Place) -> bool:
        if any(need in self.names or need.partition("/")[0] in self.whole for need in needs):
            return True
        return any(ahead < place for pattern in writes for ahead in self.writers.overlapping(pattern))
