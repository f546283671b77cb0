"""Puts the verdicts on a batch into words for someone who knows no statistics."""

import math
from dataclasses import dataclass

from coordination.rules.inference import Inference, OutputState
from coordination.rules.text import counted

WEAK = 0.2  # a bound above this share of the outputs is said to be no assurance


@dataclass(frozen=True)
class Statement:
    """Says who read how much, what that shows about the rest, and what is still needed."""

    size: int
    inference: Inference
    rests_on_model: bool
    read_by_people: int
    read_by_model: int
    defects: int
    compared: int
    agreed: int

    def __str__(self) -> str:
        if self.read_by_people or self.read_by_model:
            parts = [self._reading(), self._bound(), self._uncounted(), self._agreement()]
        else:
            parts = ["Nobody has read any of these outputs yet."]
        return " ".join(filter(None, [*parts, self._tolerance()]))

    def _reading(self) -> str:
        readers = {"a person": self.read_by_people, "the reviewing agent": self.read_by_model}
        who = " and ".join(f"{name} read {count:,}" for name, count in readers.items() if count)
        found = counted(self.defects, "defect") if self.defects else "no defect"
        return f"Of {counted(self.size, 'output')}, {who}, and found {found}."

    def _bound(self) -> str:
        rest, bound = self.inference.rest, self.inference.bound
        if not rest:
            return ""
        whose = "by the agent's reading, " * self.rests_on_model
        if self.inference.complete:
            bad = f"{bound:,} {'is' if bound == 1 else 'are'} bad" if bound else "none is bad"
            return f"Nothing{' that is left' * (rest < self.size)} is unread: {whose}{bad}."
        these = f"of the {rest:,}{' left' * (rest < self.size)}"
        if not bound:
            return f"So {whose}it is unlikely that any {these} is bad (95% confidence)."
        could = f"{whose}as many as {bound:,} {these} ({_rounded_up(bound / rest)}) could be bad"
        if is_weak(self.inference):
            return f"That is no assurance: {could}."
        return f"So {could}, but more is unlikely (95% confidence)."

    def _uncounted(self) -> str:
        """Explains why the bound rests on fewer outputs, or on more defects, than the reading found."""
        inference, said = self.inference, []
        if inference.complete:
            return ""
        singled_out = inference.ranked[: inference.counted].count(OutputState.SINGLED_OUT)
        in_order = inference.counted - singled_out
        if in_order < (self.read_by_model if self.rests_on_model else self.read_by_people):
            said.append(f"That rests only on what was read in the order of the random draw: {in_order:,}.")
        if singled_out:
            said.append(f"It takes as bad {counted(singled_out, 'output')} sent back without a defect.")
        return " ".join(said)

    def _agreement(self) -> str:
        return f"Where both read, they agreed on {self.agreed:,} of {self.compared:,}." * bool(self.compared)

    def _tolerance(self) -> str:
        inference = self.inference
        if inference.tolerance is None or not inference.rest:
            return ""
        tolerance = percent(inference.tolerance)
        if inference.shown:
            return f"That is within the tolerance of {tolerance}."
        if inference.ruled_out:
            return f"The tolerance is ruled out: very likely, more than {tolerance} of this batch was bad."
        more = f"{inference.to_read:,}{' more' * bool(inference.counted)}"
        needed = f"To show that at most {tolerance} are bad, {more} must be read and found fine."
        if short := inference.to_draw:
            return f"{needed} The sample has reached its max, so {short:,} of them must be drawn first."
        return needed


def is_weak(inference: Inference) -> bool:
    """Returns whether the reading leaves room for so many bad outputs that it gives no assurance."""
    return inference.bound > WEAK * inference.rest and not (inference.shown or inference.complete)


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def _rounded_up(share: float) -> str:
    steps = 100 if share >= 0.1 else 1000
    return percent(math.ceil(round(share * steps, 9)) / steps)
