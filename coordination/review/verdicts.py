"""Draws a batch's sample, records the verdicts on it, and sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from coordination.db.events import record_event
from coordination.models import Batch, Sample
from coordination.orders import transitions
from coordination.rules import sampling
from coordination.rules.files import digest
from coordination.rules.text import counted


def draw(batch: Batch) -> list[Sample]:
    """Adds the outputs that the ranking calls for and the sample lacks, and returns them."""
    steps = {key: step for key, (_, step) in batch.members.items()}
    keys = sampling.draw(batch.seed, steps, batch.drawn)
    have = set(batch.samples.values_list("key", flat=True))
    record_event(
        batch.wave.job, "sample.drawn", batch=batch.pk, seed=batch.seed, drawn=batch.drawn, orders=keys
    )
    return Sample.objects.bulk_create(
        Sample(
            batch=batch,
            attempt_id=batch.members[key][0],
            key=key,
            rank=digest(f"{batch.seed}:{key}".encode()),
        )
        for key in keys
        if key not in have
    )


def record_verdict(sample: Sample, verdict: str, note: str, reader: str, *, by_model: bool) -> list[Sample]:
    """Records a verdict, and returns the outputs that it adds: a defect doubles the sample, once."""
    order, batch = sample.attempt.order, sample.batch
    if by_model:
        sample.model_verdict, sample.model_note, sample.model_reader = verdict, note, reader
    else:
        sample.verdict, sample.note, sample.reader = verdict, note, reader
    sample.save()
    record_event(
        order.job,
        "sample.read",
        order,
        reader,
        batch=batch.pk,
        sample=sample.key,
        verdict=verdict,
        note=note,
        model=by_model,
    )
    if verdict != Sample.Verdict.DEFECT:
        return []

    # A reviewer that never relents would spend without end, so its last objection is left to a person.
    objections = Sample.objects.filter(attempt__order=order, model_verdict=Sample.Verdict.DEFECT).count()
    if by_model and order.latest_id == sample.attempt_id and objections < order.step.attempts:
        transitions.reopen(order.job, [order], why=f"The reviewer {reader} found a defect: {note}")
    if batch.widened:
        return []
    batch.widened, batch.drawn = True, min(2 * batch.drawn, batch.size)
    batch.save(update_fields=["widened", "drawn"])
    return draw(batch)


@dataclass(frozen=True)
class Tally:
    """What the reading of a batch shows. A redo does not take a defect back."""

    size: int
    samples: Sequence[Sample]

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(batch.size, list(batch.samples.all()))

    @property
    def read(self) -> int:
        return sum(sample.read for sample in self.samples)

    @property
    def defects(self) -> int:
        return sum(sample.defect for sample in self.samples)

    @property
    def bad(self) -> bool:
        return sampling.is_bad(self.defects, self.read)

    @property
    def bound(self) -> int:
        return sampling.bound(self.size, self.read, self.defects)

    @property
    def notes(self) -> str:
        defects = (sample for sample in self.samples if sample.defect)
        return "\n".join(f"{s.key}: {s.note if s.verdict == 'defect' else s.model_note}" for s in defects)

    def __str__(self) -> str:
        if not self.read:
            return f"Nobody has read the sample of {len(self.samples):,} yet, so it shows nothing."
        found = f"{counted(self.defects, 'defect')} in {self.read:,} read of {self.size:,}"
        if self.read == self.size:
            return f"{found}."
        return (
            f"{found}: with 95% confidence, at most {self.bound:,} {'is' if self.bound == 1 else 'are'} bad."
        )
