"""Presents what the checks behind an item would let through."""

import json
from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from coordination.actions.check_tests import effect_of
from coordination.models import Item
from coordination.queries.check_tests import steps_of
from coordination.review.check_tests import Offer, Result, result_of
from coordination.rules.effects import Effect


@dataclass(frozen=True)
class Link:
    label: str
    check: str  # as JSON
    url: str


@dataclass
class Line:
    """One step whose checks let something through."""

    result: Result
    named: bool  # the item has other steps too

    @property
    def sentence(self) -> str:
        return self.result.sentence(named=self.named)

    @property
    def links(self) -> list[Link]:
        return [self._link(offer) for offer in self.result.offers]

    @cached_property
    def effect(self) -> Effect | None:
        """What trying the commands and the reviewer would do, if there are any to try."""
        return effect_of(self.result) if self.result.can_ask else None

    @property
    def button(self) -> str:
        kinds = {"the commands": self.result.commands_untried, "the reviewer": self.result.to_read}
        return f"Try {' and '.join(name for name, left in kinds.items() if left)}"

    def _link(self, offer: Offer) -> Link:
        step, through = self.result.step, self.result.through
        stopped = [finding.words for finding in through if finding.damage in offer.stops]
        what = ", ".join(stopped) if len(stopped) < len(through) else "them" if len(stopped) > 1 else "it"
        check, card = json.dumps(offer.check), reverse("card", args=[step.job.name, step.wave.number])
        url = reverse("keep-check", args=[step.job.name, step.name], query={"check": check, "next": card})
        return Link(f"Add a check that stops {what}", check, url)


@dataclass(frozen=True)
class CheckTests:
    lines: list[Line]
    missing: bool  # no worker has made one of the tests yet, so the page asks for it


def check_tests(item: Item) -> CheckTests:
    """Returns what `parts/check_test.html` shows. It only reads."""
    results = [result_of(step) for step in steps_of(item)]
    lines = [Line(result, len(results) > 1) for result in results if result and result.through]
    return CheckTests(lines, None in results)
