"""What running a changed plan would redo, why, and at what cost."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from coordination.cards.estimates import at_cost, estimate
from coordination.jobs import fanout, issuing
from coordination.jobs.submission import Submission
from coordination.models import Job, Step
from coordination.rules.status import WITH_RESULT, Status
from coordination.rules.words import counted, some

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
    downstream: int  # results that are redone only if what they started from comes out differently

    def __str__(self) -> str:
        count = sum(map(len, self.redone.values()))
        lines = [
            f"The plan or its inputs changed: {counted(count, 'order')} will be redone{at_cost(self.cost)}."
        ]
        lines += [
            f"  {len(keys):,} for a change in {why}: {some(keys, 3)}" for why, keys in self.redone.items()
        ]
        rest = {"kept": self.kept, "new": self.new, "no longer in the plan": self.removed}
        if tally := ", ".join(f"{number:,} {what}" for what, number in rest.items() if number):
            lines.append(f"Other orders: {tally}.")
        if self.downstream:
            lines.append(
                f"{self.downstream:,} of those kept are redone too, if what they need comes out changed."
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
        redone["its id and its contents"] = [order.key for order in renamed]

    steps = [order.step_id for order in worked if order.key in fresh] + [order.step_id for order in renamed]
    return Revision(
        redone=dict(redone),
        cost=estimate(steps),
        new=len(new) - len(renamed),
        kept=len(matching.kept),
        removed=len(removed) - len(renamed),
        downstream=_downstream(submission, matching),
    )


def _downstream(submission: Submission, matching: issuing.Matching) -> int:
    touched = {draft.step for draft in matching.fresh}
    results = {key for key, order in matching.kept.items() if order.status in WITH_RESULT}
    after = set()
    for step in sorted(submission.expansion.steps, key=lambda step: step.wave):
        if touched.intersection([*step.needs, *step.sources]):
            touched.add(step.id)
            after.add(step.id)
    return sum(key.partition("/")[0] in after for key in results)
