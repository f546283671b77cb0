"""Says what a step's checks let through, and has its reviewer read damaged copies.

Such a reading has no subject, so its verdict reaches no output, no sample and no tally.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from coordination.db import store
from coordination.models import CheckTest, Order, Sample, Step
from coordination.orders import transitions
from coordination.orders.issuing import added_order, added_step
from coordination.queries.check_tests import current, spec_of
from coordination.review import reviewers
from coordination.rules.files import canonical, digest
from coordination.rules.status import Status

BUILT_IN, COMMAND, REVIEWER = "built-in", "command", "reviewer"
UNDER_WAY = (Status.WAITING, Status.READY, Status.RUNNING)


@dataclass(frozen=True)
class Finding:
    """What became of one kind of damage."""

    damage: str
    words: str
    order: int  # whose output was copied
    original: str  # the digest of that output
    copy: str  # of the damaged copy, which is stored if it got past the built-in checks
    stopped_by: str = ""


@dataclass(frozen=True)
class Offer:
    check: dict[str, Any]  # as a plan has it
    stops: list[str]  # kinds of damage


class Result:
    """A step's test, with what its reviewer has said so far."""

    def __init__(self, step: Step, test: CheckTest) -> None:
        self.step, self.test, self.spec = step, test, spec_of(step)

    @cached_property
    def findings(self) -> list[Finding]:
        found = (Finding(**fields) for fields in self.test.findings)
        objected = Sample.Verdict.DEFECT
        return [replace(f, stopped_by=REVIEWER) if self._verdict(f) == objected else f for f in found]

    @property
    def through(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.stopped_by]

    @property
    def offers(self) -> list[Offer]:
        """The checks that stop something which still gets through, the one that stops most first."""
        through = [finding.damage for finding in self.through]
        offers = (Offer(o["check"], [d for d in through if d in o["stops"]]) for o in self.test.offers)
        return sorted((offer for offer in offers if offer.stops), key=lambda offer: -len(offer.stops))

    @property
    def commands_untried(self) -> bool:
        return bool(self.through) and any(c.run for c in self.spec.checks) and not self.test.commands_tried

    @property
    def unread(self) -> list[Finding]:
        """What gets through, and has no verdict of the step's reviewer."""
        return [finding for finding in self.through if self.spec.review and not self._verdict(finding)]

    @property
    def to_read(self) -> list[Finding]:
        """Those of them that the reviewer is not reading either."""
        return [f for f in self.unread if not ((its := self._reading(f)) and its.status in UNDER_WAY)]

    @property
    def can_ask(self) -> bool:
        """Whether there is more to try. The checks of a `confirm` step may act on the outside world."""
        return not self.spec.confirm and (self.commands_untried or bool(self.to_read))

    @property
    def untried(self) -> list[str]:
        """Names whatever else might stop the damage."""
        plan = store.plan(self.step.job)
        others = {
            "the commands": self.commands_untried,
            "the reviewer": self.unread,
            "the wave checks": self.through and plan.wave_checks,
            "the sample's reviewer": self.through and plan.sample.reviewer,
        }
        return [name for name, applies in others.items() if applies]

    def sentence(self, *, named: bool = False) -> str:
        """Says what gets through, and calls that certain only once everything has been tried."""
        of = f" of {self.step}" * named
        if not self.findings:
            return f"The checks{of} could not be tested: no output is text that they pass."
        if not self.through:
            return f"Your checks{of} stopped every damaged copy."
        damage = ", ".join(finding.words for finding in self.through)
        if not self.untried:
            return f"Your checks{of} would let through: {damage}."
        tried = "built-in checks" + " and commands" * self.test.commands_tried
        reviewed = " and the reviewer" if self.spec.review and not self.unread else ""
        reading = bool(self.unread) and not self.to_read
        rest = [name for name in self.untried if not (reading and name == "the reviewer")]
        return (
            f"Your {tried}{of}{reviewed} let through: {damage}."
            + " The reviewer is reading them." * reading
            + f" Not tried: {', '.join(rest)}." * bool(rest)
        )

    def issue_readings(self) -> None:
        """Has the reviewer read the copies in `to_read`."""
        job, review = self.step.job, self.spec.review
        for finding in self.to_read:
            assert review is not None
            if ended := self._reading(finding):  # without a verdict
                transitions.supersede(job, [ended])
            order = Order.objects.get(pk=finding.order)
            added_order(
                added_step(self.step.wave, Step.Kind.CHECK_TEST, review.agent, self.step.name),
                key=self._key(finding),
                **reviewers.reading_terms(order, finding.copy, review.ask),
            )

    def _key(self, finding: Finding) -> str:
        """Returns the id of a copy's reading, which the reviewer sees, and so must not name the damage.

        It stays the same when a check is added, so no verdict is paid for twice.
        """
        return f"review:{self.step}:{digest(canonical([finding.copy, self._reviewer]))[:12]}"

    @cached_property
    def _reviewer(self) -> object:
        from coordination.plans.expanding.planned_orders import role  # Jinja is slow to import

        review, agents = self.spec.review, store.plan(self.step.job).agents
        return review and [role(agents[review.agent]), review.ask, self.spec.task]

    @cached_property
    def _readings(self) -> dict[str, Order]:
        steps = self.step.job.steps.filter(name=f"{Step.Kind.CHECK_TEST}:{self.step}")
        readings = Order.objects.filter(step__in=steps, superseded=False).light().select_related("latest")
        return {reading.key: reading for reading in readings}

    @cached_property
    def _verdicts(self) -> dict[str, str]:
        return {key: reviewers.verdict_of(reading)[0] for key, reading in self._readings.items()}

    def _reading(self, finding: Finding) -> Order | None:
        return self._readings.get(self._key(finding))

    def _verdict(self, finding: Finding) -> str:
        return (
            self._verdicts.get(self._key(finding), "") if self.spec.review and not finding.stopped_by else ""
        )


def result_of(step: Step) -> Result | None:
    """Returns what is known of the step's current checks, or None if they are yet to be tested."""
    test = current(step)
    return Result(step, test) if test else None
