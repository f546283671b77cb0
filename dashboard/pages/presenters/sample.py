"""Presents a batch's sample, opened at one output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from coordination.actions.judging import MOST_DRAWN_AT_ONCE, defect_effect, draw_effect
from coordination.errors import Refused
from coordination.models import Batch, Sample
from coordination.review.tallies import Tally
from coordination.rules.effects import Effect
from dashboard.pages.presenters.work import Work

STRIP = 20  # squares, around the output that is open
LEAST_DRAW = 10


@dataclass(frozen=True)
class Draw:
    """An offer to read more."""

    more: int
    size: int
    effect: Effect


@dataclass
class Judged:
    """An output that a person may give a verdict on."""

    sample: Sample

    @property
    def replaced(self) -> bool:
        attempt = self.sample.attempt
        return attempt.order.superseded or attempt.order.latest_id != attempt.pk

    @cached_property
    def defect(self) -> Effect:
        return defect_effect(self.sample)

    @cached_property
    def rest(self) -> int:
        """The other orders of its step that could still read a note."""
        return self.sample.attempt.order.step.orders.filter(superseded=False).unfinished().count()


@dataclass
class SampleReader:
    tally: Tally
    asked: int = 0

    @property
    def batch(self) -> Batch:
        return self.tally.batch

    @property
    def samples(self) -> Sequence[Sample]:
        return self.tally.samples

    @property
    def read(self) -> int:
        return sum(sample.read for sample in self.samples)

    @property
    def unread(self) -> list[Sample]:
        """The drawn outputs that neither a person nor the reviewer has judged."""
        return [sample for sample in self.tally.unread if not sample.read]

    @property
    def readers(self) -> list[str]:
        people = sorted({sample.reader for sample in self.samples} - {""})
        return people + sorted({f"the agent {s.model_reader}" for s in self.samples if s.model_reader})

    @cached_property
    def sample(self) -> Sample:
        asked = [sample for sample in self.samples if sample.pk == self.asked]
        return (asked or self.unread or self.tally.unread or self.samples)[0]

    @property
    def strip(self) -> list[tuple[int, Sample]]:
        first = max(min(self.samples.index(self.sample) - STRIP // 2, len(self.samples) - STRIP), 0)
        return list(enumerate(self.samples, 1))[first : first + STRIP]

    @property
    def previous(self) -> Sample:
        return self.samples[self.samples.index(self.sample) - 1]

    @property
    def following(self) -> Sample:
        return self.samples[(self.samples.index(self.sample) + 1) % len(self.samples)]

    @cached_property
    def judged(self) -> Judged:
        return Judged(self.sample)

    @cached_property
    def work(self) -> Work:
        return Work(self.sample.attempt.order, self.sample.attempt)

    @cached_property
    def draw(self) -> Draw | None:
        """The offer to read on, once the sample is read: what the tolerance needs, or as many again."""
        if self.unread or self.tally.shown or self.tally.bad:
            return None
        batch = self.batch
        wanted = self.tally.inference.to_draw or max(batch.drawn, LEAST_DRAW)
        more = min(wanted, batch.size - batch.drawn, MOST_DRAWN_AT_ONCE)
        try:
            return Draw(more, batch.drawn + more, draw_effect(batch, batch.drawn + more))
        except Refused:
            return None
