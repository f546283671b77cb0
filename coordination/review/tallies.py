"""Sums up the verdicts on a batch, and says what they show about its other outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from django.db.models import Exists, OuterRef, QuerySet

from coordination.db import store
from coordination.models import Batch, Order, Sample
from coordination.rules import sampling
from coordination.rules.inference import Inference, OutputState
from coordination.rules.statements import Statement, percent
from coordination.rules.status import Status

UNREAD = " unread"  # a caveat


def tolerance_of(batch: Batch) -> float | None:
    """Returns the share of bad outputs that the plan accepts in a batch. A pilot has no tolerance."""
    return None if batch.pilot else store.plan(batch.wave.job).sample.tolerance


def _with_current(samples: QuerySet[Sample]) -> QuerySet[Sample]:
    """Sets `current` on each: whether its output is still its order's result."""
    current = Exists(_results().filter(latest=OuterRef("attempt")))
    return samples.annotate(current=current)  # type: ignore[no-redef]


def _results() -> QuerySet[Order]:
    return Order.objects.filter(status=Status.DONE, superseded=False)


@dataclass(frozen=True)
class Tally:
    """What the verdicts on a batch show about the rest: its outputs that were not sent back.

    As text, it is the statement that a card makes. A redo does not take a defect back.
    """

    batch: Batch
    samples: Sequence[Sample]  # those drawn, by rank
    picked: Sequence[Sample]  # those that a person judged without their being drawn
    rest: int
    tolerance: float | None

    @classmethod
    def of(cls, batch: Batch, rest: int | None = None) -> Self:
        """Reads the batch's verdicts. A caller that knows the `rest` saves a pass over the batch."""
        return cls(
            batch,
            list(_with_current(batch.samples.all())),  # so that none of them loads the batch again
            list(_with_current(Sample.objects.filter(batch=None, attempt__batch=batch)).order_by("pk")),
            _results().filter(latest__batch=batch).count() if rest is None else rest,
            tolerance_of(batch),
        )

    @property
    def size(self) -> int:
        return self.batch.size

    @cached_property
    def judged(self) -> list[Sample]:
        return [sample for sample in (*self.samples, *self.picked) if sample.read]

    @property
    def read(self) -> int:
        """The outputs with anyone's verdict, drawn or not."""
        return len(self.judged)

    @property
    def read_by_people(self) -> int:
        return sum(bool(sample.verdict) for sample in self.judged)

    @property
    def read_by_model(self) -> int:
        return sum(bool(sample.model_verdict) for sample in self.judged)

    @property
    def defects(self) -> int:
        """The outputs in which anyone found a defect, drawn or not."""
        return sum(sample.defect for sample in self.judged)

    @property
    def compared(self) -> int:
        """The outputs that both a person and the reviewer read."""
        return sum(bool(sample.verdict and sample.model_verdict) for sample in self.judged)

    @property
    def agreed(self) -> int:
        return sum(sample.verdict == sample.model_verdict for sample in self.judged)

    @cached_property
    def person(self) -> Inference:
        """What people's verdicts show. What the reviewer sent back counts as bad, as nobody can judge it."""
        return self._inference(lambda sample: sample.verdict)

    @cached_property
    def model(self) -> Inference:
        """What the reviewer's verdicts show. A person's defect overrides one, and any verdict fills a gap."""
        return self._inference(
            lambda sample: Sample.Verdict.DEFECT if sample.defect else sample.model_verdict or sample.verdict
        )

    @property
    def rests_on_model(self) -> bool:
        """Whether the statement rests on the reviewer's reading: it says more, and is not refuted."""
        person, model = self.person, self.model
        if not self.read_by_model or model.bound >= person.bound:
            return False
        return not (person.ruled_out or person.more_bad_than(model.bound + person.defects))

    @property
    def inference(self) -> Inference:
        """The one that the statement rests on."""
        return self.model if self.rests_on_model else self.person

    @property
    def bound(self) -> int:
        return self.inference.bound

    @property
    def shown(self) -> bool:
        return self.inference.shown

    @property
    def ruled_out(self) -> bool:
        return self.inference.ruled_out

    @property
    def to_read(self) -> int:
        """How many more must be read to show the tolerance, if they are fine. 0 once it is decided."""
        return 0 if self.ruled_out else self.inference.to_read

    @property
    def bad(self) -> bool:
        """Whether the evidence speaks for redoing the rest."""
        if self.tolerance is not None:
            return self.ruled_out
        drawn = [sample for sample in self.samples if sample.read]
        return self.bound > 0 and sampling.is_bad(sum(sample.defect for sample in drawn), len(drawn))

    @property
    def caveat(self) -> str:
        """The words that end "Approves 10 outputs", if accepting would go beyond the evidence."""
        if not any(sample.current for sample in self.judged):
            return UNREAD
        if self.tolerance is not None and not self.shown:
            state = "ruled out" if self.ruled_out else "not shown yet"
            return f", although the tolerance of {percent(self.tolerance)} is {state}"
        return "" if self.read_by_people else " on the reviewer's reading alone"

    @property
    def unread(self) -> list[Sample]:
        """The drawn outputs that a person can still judge. Reading them in this order leaves no gap."""
        return [sample for sample in self.samples if sample.current and not sample.verdict]

    def _inference(self, verdict_of: Callable[[Sample], str]) -> Inference:
        def states(samples: Sequence[Sample]) -> list[OutputState]:
            return [_state(sample, verdict_of(sample)) for sample in samples if not sample.passed_over]

        top = self.batch.drawn  # what follows is there for a step that would have gone unread
        others = [*self.samples[top:], *self.picked]
        return Inference(self.rest, states(self.samples[:top]), states(others), self.tolerance)

    def __str__(self) -> str:
        statement = Statement(
            size=self.size,
            inference=self.inference,
            rests_on_model=self.rests_on_model,
            read_by_people=self.read_by_people,
            read_by_model=self.read_by_model,
            defects=self.defects,
            compared=self.compared,
            agreed=self.agreed,
        )
        return str(statement)


def _state(sample: Sample, verdict: str) -> OutputState:
    if not sample.current:
        return OutputState.SENT_BACK if sample.defect else OutputState.SINGLED_OUT
    return {"": OutputState.UNREAD, "fine": OutputState.FINE, "defect": OutputState.DEFECT}[verdict]
