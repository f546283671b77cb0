"""What running a changed plan would redo, why, and at what cost."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from coordination.cards.estimates import at_cost, estimate
from coordination.jobs import fanout, issuing
from coordination.jobs.submission import Submission
from coordination.models import Job, Order, Step
from coordination.rules.cells import Index
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.words import counted, some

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


def _downstream(job: Job, submission: Submission, matching: issuing.Matching) -> list[Order]:
    """The kept results that need a step which gains or loses orders, or that share a lost order's files."""
    names = dict(job.steps.values_list("pk", "name"))
    lost = [order for order in matching.outdated if order.status in WITH_RESULT]
    touched = {draft.step for draft in matching.fresh} | {names[order.step_id] for order in lost}
    after = set()
    for step in sorted(submission.expansion.steps, key=lambda step: step.wave):
        if touched.intersection([*step.needs, *step.sources]):
            touched.add(step.id)
            after.add(step.id)
    turns: Index[int] = Index()
    for order in sorted(lost, key=lambda order: -(order.turn or 0)):  # the earliest of a path stays
        for pattern in order.writes if order.shared else ():
            turns.put(pattern, order.turn or 0)

    def follows(order: Order) -> bool:
        ahead = (turn for pattern in order.writes for turn in turns.overlapping(pattern))
        return order.shared and any(turn < (order.turn or 0) for turn in ahead)

    results = ((key, order) for key, order in matching.kept.items() if order.status in WITH_RESULT)
    return [order for key, order in results if key.partition("/")[0] in after or follows(order)]
