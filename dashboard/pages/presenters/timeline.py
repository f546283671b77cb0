"""Lists an order's attempts, and the decisions about it, newest first."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.core.paginator import Page, Paginator
from django.db.models import Q

from coordination.actions import steering
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.models import Attempt, Decision, Item, Order, Sample
from coordination.queries import waiting
from coordination.rules.effects import Effect
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Status
from coordination.rules.text import trimmed
from dashboard.pages.presenters.work import Work, between
from dashboard.pages.rendering.files import Shown

A_PAGE = 8
LARGE_JOB = 1000  # orders
TEXT = 12_000  # characters of a brief or a log. The whole is a download.
REASONS = (
    "# Why earlier attempts failed",
    "# Why this order runs again",
    "# Notes from the person in charge",
)
AFTER_REASONS = ("\n\nThe files of the last draft are in", "\n\n# Your role\n", "\n\n# Order ")


@dataclass
class Entry:
    attempt: Attempt
    earlier: Attempt | None  # the last one before it that left an output
    newest: bool

    @property
    def at(self) -> datetime:
        return self.attempt.started_at

    @property
    def length(self) -> timedelta | None:
        return self.attempt.ended_at - self.attempt.started_at if self.attempt.ended_at else None

    @cached_property
    def brief(self) -> str:
        return trimmed(store.text(self.attempt.brief), TEXT)

    @cached_property
    def log(self) -> str:
        return trimmed(store.text(self.attempt.log), TEXT)

    @property
    def given(self) -> str:
        """The start of its brief, where that says why it runs."""
        if not self.brief.startswith(REASONS):
            return ""
        end = min((self.brief.index(each) for each in AFTER_REASONS if each in self.brief), default=TEXT)
        return trimmed(self.brief[:end].removeprefix(REASONS[0]), 3000)

    @cached_property
    def work(self) -> Work:
        return Work(self.attempt.order, self.attempt)

    @cached_property
    def differences(self) -> list[Shown]:
        return between(self.earlier, self.attempt) if self.earlier and self.attempt.output else []

    @property
    def sample(self) -> Sample | None:
        return getattr(self.attempt, "sample", None)


@dataclass
class Timeline:
    order: Order
    page_number: str | None
    asked: bool = False  # the person has asked what the commands would do

    @cached_property
    def page(self) -> Page[Attempt]:
        ended = self.order.attempts.exclude(outcome=Outcome.RUNNING).order_by("-number")
        attempts = ended.select_related("agent", "sample").prefetch_related("checks", "readings__step")
        return Paginator(attempts, A_PAGE).get_page(self.page_number)

    @cached_property
    def running(self) -> Entry | None:
        attempt = self.order.attempts.live().select_related("agent").first()
        return Entry(attempt, None, newest=False) if attempt else None

    @cached_property
    def entries(self) -> list[Entry | Decision]:
        with_output = list(
            self.order.attempts.exclude(output="").only("order", "number", "output").order_by("-number")
        )
        entries: list[Entry | Decision] = [
            Entry(
                each, next((a for a in with_output if a.number < each.number), None), each in with_output[:1]
            )
            for each in self.page
        ]
        if self.page.number == 1:
            answers, approvals = self.order.decisions.values("pk"), self.order.attempts.values("approval")
            entries += Decision.objects.filter(Q(pk__in=answers) | Q(pk__in=approvals)).order_by("-pk")[:50]
        return sorted(entries, key=lambda entry: entry.at, reverse=True)

    @cached_property
    def item(self) -> Item | None:
        """The item on a card that asks about this order."""
        if self.order.approved or self.order.superseded or self.order.status == Status.RUNNING:
            return None
        pending = self.order.job.items.pending().filter(
            Q(wave=self.order.step.wave) | Q(kind=Item.Kind.QUESTION)
        )
        return next((item for item in pending if self.order.key in item.orders), None)

    @cached_property
    def waits_for(self) -> list[waiting.Cause]:
        return waiting.causes(self.order)

    @cached_property
    def commands(self) -> list[str]:
        """The commands that apply to the order."""
        names = [] if self.order.job.cancelled else steering.ORDER_COMMANDS
        return [name for name in names if not steering.why_not(self.order, name)]

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """What each command would do. That reads the job's later orders, so a large job waits to be asked."""
        if not self.asked and self.order.job.orders.count() > LARGE_JOB:
            return {}
        forecast = Forecast(self.order.job)
        return {name: steering.orders_effect(forecast, [self.order], name) for name in self.commands}
