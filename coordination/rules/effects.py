"""Describes an action once: the page shows this, the action is bound to it, and it is reported."""

import math
import operator
from dataclasses import astuple, dataclass
from typing import Self

from coordination.errors import BadInput, Refused

DRIFT = 1.25  # an estimate moves with every attempt, so a cost has only grown past this factor
CENT = 0.01

# An effect's first words, for the report once it is done.
PAST = {
    "Accepts the pilot and runs": "Accepted the pilot, which runs",
    "Accepts the pilot unread and runs": "Accepted the pilot unread, which runs",
    "Accepts the pilot despite a defect and runs": "Accepted the pilot despite a defect, which runs",
    "Approves": "Approved",
    "Cancels": "Cancelled",
    "Draws": "Drew",
    "Gives": "Gave",
    "Hands in": "Handed in",
    "Keeps": "Kept",
    "Marks": "Marked",
    "Pauses": "Paused",
    "Raises": "Raised",
    "Records": "Recorded",
    "Redoes": "Sent back",
    "Resumes": "Resumed",
    "Retries": "Retried",
    "Runs": "Started",
    "Sends": "Sent",
    "Skips": "Skipped",
    "Tries": "Tried",
    "Waives": "Waived",
}


@dataclass(frozen=True)
class Extent:
    """How far an action reaches. As text, it travels in a form from the page to the action."""

    orders: int = 0  # those that it acts on
    starts: int = 0  # those that an agent then works on
    undoes: int = 0  # results that are redone or dropped
    drops: int = 0  # unfinished orders that then never run
    cost: float = 0  # in dollars; infinite where it is not known
    budget: float = 0  # the budget that it sets, if any; infinite for no limit
    approved: int = 0  # approved results among those that it redoes or drops

    def exceeds(self, shown: "Extent") -> bool:
        """Returns whether it has grown in a way that matters to a person who saw `shown`."""
        counts = zip(astuple(self)[:4], astuple(shown)[:4], strict=True)
        return (
            any(now > before for now, before in counts)
            or self.cost > shown.cost * DRIFT + CENT
            or self.budget > shown.budget
            or self.approved > shown.approved
        )

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(*map(operator.add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        return ":".join(map(str, astuple(self)))

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            orders, starts, undoes, drops, cost, budget, *more = text.split(":")
            (approved,) = more or ["0"]  # 0.1.0 stored none
            counts = int(orders), int(starts), int(undoes), int(drops)
            extent = cls(*counts, float(cost), float(budget), int(approved))
        except ValueError:
            extent = None
        if extent is None or math.isnan(extent.cost + extent.budget):
            raise BadInput("This form does not say what its page showed. Load the page again.")
        return extent


@dataclass(frozen=True)
class Effect:
    text: str = ""  # whole sentences: which orders, what starts, what it costs, what is undone
    extent: Extent = Extent()
    refused: bool = False  # the action is not possible now, and the text says why
    escalation: float = 0  # dollars that lists of agents can add to the cost; infinite if not known
    past_budget: bool = False  # the text warns that the budget has no room for it
    advice: str = ""  # the part of the text that says what to do beforehand

    def __add__(self, other: "Effect") -> "Effect":
        text = f"{self.text} {other.text}".strip()
        return Effect(
            text,
            self.extent + other.extent,
            escalation=self.escalation + other.escalation,
            past_budget=self.past_budget or other.past_budget,
            advice=self.advice or other.advice,
        )

    @property
    def report(self) -> str:
        """The text in the past tense, for when the action has been done."""
        start = next((words for words in PAST if self.text.startswith(f"{words} ")), "")
        text = self.text.replace(f" {self.advice}", "") if self.advice else self.text
        return PAST.get(start, "") + text.removeprefix(start)

    def bind(self, shown: Extent | None) -> None:
        """Refuses an action that does more than was shown. A caller that was shown nothing passes None."""
        if shown is not None and self.extent.exceeds(shown):
            raise Grown(self)


class Grown(Refused):
    """The action would now do more than the person was shown."""

    def __init__(self, effect: Effect) -> None:
        self.effect = effect
        super().__init__(
            f"Nothing was done, because this now does more than was shown at first. {effect.text}"
        )
