"""Presents a step's alternatives side by side: their figures, and their outputs for each order."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator

from coordination.models import Item, Order
from coordination.queries import comparisons
from coordination.results import alternatives
from coordination.rules.alternatives import alternative_of, plain_id
from coordination.rules.reach import step_of
from coordination.rules.status import WITH_RESULT
from dashboard.pages.presenters.work import Work

A_PAGE = 10


@dataclass(frozen=True)
class Side:
    """What one alternative made of one order."""

    work: Work

    @property
    def name(self) -> str:
        return alternative_of(step_of(self.work.order.key))

    @property
    def passed(self) -> bool:
        return self.work.order.status in WITH_RESULT

    @property
    def flags(self) -> list[str]:
        summary = getattr(self.work.attempt, "summary", None) if self.passed else None
        return [flag["why"] for flag in summary.flags] if summary else []


@dataclass
class Comparison:
    item: Item
    asked_page: str | None = None

    @cached_property
    def alternatives(self) -> list[dict[str, Any]]:
        return alternatives.of_item(self.item)

    @property
    def caution(self) -> str:
        return alternatives.caution(self.alternatives)

    @property
    def tasks_differ(self) -> bool:
        return len({each["task"] for each in self.alternatives}) > 1

    @cached_property
    def page(self) -> Page[tuple[Order, ...]]:
        """The pilot's orders, each as it ran under every alternative."""
        trials = [trial.orders for trial in comparisons.of_item(self.item)]
        return Paginator(list(zip(*trials, strict=True)), A_PAGE).get_page(self.asked_page)

    @property
    def rows(self) -> list[tuple[str, list[Side]]]:
        return [(plain_id(row[0].key), [Side(Work(o, o.latest)) for o in row]) for row in self.page]
