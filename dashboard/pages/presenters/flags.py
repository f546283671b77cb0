"""Presents a group of flagged outputs, opened at one of its worst."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from coordination.models import Attempt, Job
from coordination.queries.flags import OTHER, Flagged, Group
from coordination.review.summaries import check_for
from coordination.rules.reach import step_of
from coordination.screening import CHECKABLE
from dashboard.pages.presenters.chosen import Chosen
from dashboard.pages.presenters.work import Work

STRIP = 10  # the worst of a group. The rest are in the results table.
MANY = 200  # outputs. What an action would do to more takes long to work out, and has a page of its own.
LARGE = 300  # orders of a step. To look for a check, all of their outputs are compared again.


@dataclass
class FlagReader:
    job: Job
    group: Group
    asked: int = 0  # the id of the attempt to open

    @property
    def examples(self) -> Sequence[Flagged]:
        return self.group.outputs[:STRIP]

    @cached_property
    def example(self) -> Flagged:
        return next((each for each in self.examples if each.attempt_id == self.asked), self.examples[0])

    @property
    def previous(self) -> Flagged:
        return self.examples[self.examples.index(self.example) - 1]

    @property
    def following(self) -> Flagged:
        return self.examples[(self.examples.index(self.example) + 1) % len(self.examples)]

    @cached_property
    def work(self) -> Work:
        attempt = Attempt.objects.select_related("order__job").get(pk=self.example.attempt_id)
        return Work(attempt.order, attempt)

    @cached_property
    def chosen(self) -> Chosen:
        return Chosen(self.job, self.group.attempt_ids, self.group.note, on_card=True)

    @property
    def many(self) -> bool:
        return self.group.count > MANY

    @property
    def step(self) -> str:
        """The step of the output that is open. A check and a table each belong to one step."""
        return step_of(self.example.key)

    @property
    def table(self) -> str:
        flag = "any" if self.group.kind == OTHER else self.group.kind
        return reverse("results", args=[self.job.name, self.step], query={"flag": flag})

    @cached_property
    def checkable(self) -> bool:
        """Whether a check fits these flags. Of a large step, that is found out only when someone asks."""
        if self.group.kind not in CHECKABLE:
            return False
        step = self.work.order.step
        return step.orders.all()[LARGE:].exists() or check_for(step, self.group.kind) is not None
