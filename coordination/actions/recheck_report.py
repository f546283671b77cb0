"""Says what changed checks and a changed review do to the outputs that a job has stored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from typing import Any, Self

from coordination.models import Step
from coordination.plans.spec import Plan
from coordination.queries.estimates import Estimator, Unit, at_cost, units_of
from coordination.review.rechecks import RecheckResults
from coordination.rules.text import counted, dollars, elided, some

REASONS = 3  # in the text


@dataclass(frozen=True)
class RecheckReport:
    """A cost is None where it is not known."""

    passed: int = 0
    failed: dict[str, str] = field(default_factory=dict)  # the reason, by the order's id
    cost: Decimal | None = Decimal(0)  # of redoing those
    restored: list[str] = field(default_factory=list)  # the ids of orders whose failed draft passes
    pending: int = 0  # outputs that the workers will check, with those of running attempts
    waived: int = 0
    spared: int = 0  # outputs of `confirm` steps, on which a new command is not run
    readings: int = 0
    readings_cost: Decimal | None = Decimal(0)

    @classmethod
    def of(
        cls, rechecked: RecheckResults, estimator: Estimator, plan: Plan, assigned: dict[str, str]
    ) -> Self:
        failed = {each.amendment.planned.id: verdict.reason for each, verdict in rechecked.failed}
        reviews = {
            s.id: Unit.added(Step.Kind.REVIEW, s.id, s.review.agent) for s in plan.all_steps if s.review
        }
        unread = Counter(reviews[each.amendment.planned.step] for each in rechecked.unread)
        checked = (each for each in rechecked.passed if each.checks or each.amendment.loosened)
        return cls(
            passed=sum(1 for _ in checked),
            failed=failed,
            cost=estimator.quote(units_of(failed, assigned)),
            restored=[each.amendment.planned.id for each in rechecked.restored],
            pending=len(rechecked.untried) + rechecked.running,
            waived=rechecked.waived,
            spared=rechecked.spared,
            readings=unread.total(),
            readings_cost=estimator.quote(unread),
        )

    @property
    def sentence(self) -> str:
        """As in "121 still pass; 3 fail; redo them for $0.15." Empty if no output was checked."""
        if not self.failed:
            return f"{self._passing}; 0 fail." if self.passed else ""
        failing = "1 fails; redo it" if len(self.failed) == 1 else f"{len(self.failed):,} fail; redo them"
        price = f" for {dollars(self.cost)}" if self.cost else at_cost(self.cost)
        return f"{self._passing}; {failing}{price}."

    @property
    def outcome(self) -> str:
        """The sentence for when the change has been made."""
        if not self.failed:
            return self.sentence
        return f"{self._passing}; {len(self.failed):,} failed, and will be redone."

    @property
    def _passing(self) -> str:
        return f"{self.passed:,} still {'passes' if self.passed == 1 else 'pass'}"

    @property
    def reasons(self) -> list[tuple[str, str]]:
        return list(self.failed.items())

    def report(self) -> dict[str, Any]:
        costs = {name: getattr(self, name) for name in ("cost", "readings_cost")}
        return (
            asdict(self)
            | {name: None if x is None else float(x) for name, x in costs.items()}
            | {"text": self.sentence}
        )

    def told(self) -> Iterator[str]:
        """Yields the sentence, the first reasons, and a line on everything else that happens."""
        yield from filter(None, [self.sentence])
        for key, reason in self.reasons[:REASONS]:
            yield f"  {key}: {elided(' '.join(reason.split()), 200)}"
        yield from self.others()

    def others(self) -> Iterator[str]:
        if self.restored:
            drafts = counted(len(self.restored), "draft")
            yield f"Takes up {drafts} that had failed, at no cost: {some(self.restored, 3)}."
        if self.pending:
            yield f"The workers will check {counted(self.pending, 'more output')}. Any that fails is redone."
        if self.waived:
            yield f"Leaves {counted(self.waived, 'waived output')} unchecked."
        if self.spared:
            outputs = counted(self.spared, "output")
            yield f"Runs no command on {outputs} of a `confirm` step, since that could act on the world."
        if self.readings:
            reads = (
                f"The reviewer reads {counted(self.readings, 'stored output')}{at_cost(self.readings_cost)}"
            )
            yield f"{reads}. Only what it objects to is redone."
