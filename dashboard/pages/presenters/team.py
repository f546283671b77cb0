"""Presents what a job's and an order's pages show of a team. Each part is empty unless the job uses it."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, F, Max, Q

from coordination.db import store
from coordination.models import Job, Note, Order
from coordination.rules.status import UNFINISHED
from coordination.team import messages
from dashboard.pages.presenters.scores import Scores, scores

PLOTS = 3  # on a job's page. Every improve order has its own on its page.
CHILDREN = 200
MESSAGES = 5


@dataclass
class Team:
    job: Job

    @cached_property
    def records(self) -> list[tuple[str, int]]:
        return list(self.job.record_versions.values_list("name").annotate(Max("version")).order_by("name"))

    @cached_property
    def counts(self) -> dict[str, int]:
        sent = Q(kind=Note.Kind.MESSAGE)
        return self.job.notes.aggregate(messages=Count("pk", filter=sent), notes=Count("pk", filter=~sent))

    @cached_property
    def plots(self) -> list[Scores]:
        steps = [step.id for step in store.plan(self.job).steps if step.improve]
        begun = self.job.orders.planned().filter(step__name__in=steps, started__gt=0)
        newest = begun.select_related("job", "step").order_by("-latest")[:PLOTS]
        return [plot for order in newest if (plot := scores(order))]


@dataclass
class Family:
    order: Order

    @cached_property
    def children(self) -> list[Order]:
        return list(self.order.children.current().light().select_related("latest").order_by("pk")[:CHILDREN])

    @cached_property
    def plot(self) -> Scores | None:
        return scores(self.order)

    @cached_property
    def messages(self) -> list[Note]:
        newest = messages.addressed_to(self.order).annotate(order=F("attempt__order")).order_by("-pk")
        return list(newest[:MESSAGES]) if self.order.job.messaged else []

    @property
    def listens(self) -> bool:
        """Whether a message could still be read."""
        order, agent = self.order, self.order.route.agent
        if order.status not in UNFINISHED or order.step.kind not in order.step.WORK:
            return False
        return agent is None or agent.spec.tools is None or "inbox" in agent.spec.tools
