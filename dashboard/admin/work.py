"""Lists jobs, and their waves, orders, attempts and checks."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from coordination.db import store
from coordination.models import Attempt, Check, Item, Job, Order, Step, Wave
from dashboard.admin import actions
from dashboard.admin.base import Listing, Rows, block

ORDER_TEXTS = ["task", "variables", "parts", "reads", "checks", "guarded"]
ATTEMPT_TEXTS = ["bases", "tail", "reason"]


def orders_link(query: str) -> str:
    return format_html('<a href="{}?{}">List them</a>', reverse("admin:coordination_order_changelist"), query)


class ByWave(admin.AllValuesFieldListFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = "wave"  # and not the field's "number"


class WaveRows(Rows):
    model = Wave
    fields = ["number"]


class StepRows(Rows):
    model = Step
    fields = ["name", "kind", "wave", "agent", "attempts", "timeout", "current"]
    ordering = ["position"]


class ItemRows(Rows):
    model = Item
    fields = ["kind", "state", "title", "count"]
    verbose_name_plural = "On its card"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Item]:
        return Item.objects.pending().defer("orders")


class AttemptRows(Rows):
    model = Attempt
    fk_name = "order"
    fields = ["number", "round", "outcome", "cause", "cost", "started_at", "ended_at"]
    ordering = ["number"]


class CheckRows(Rows):
    model = Check
    fields = ["kind", "passed", "reason"]


class JobAdmin(Listing):
    list_display = ["name", "spent", "budget", "slots", "paused", "cancelled", "created_at", "finished_at"]
    list_filter = ["paused", "cancelled", ("finished_at", admin.EmptyFieldListFilter)]
    search_fields = ["name"]
    details = ["its_orders", "unpriced", "origin", "seed", "plan", "source", "head"]
    inlines = [WaveRows, StepRows]
    actions = actions.FOR_JOBS

    def its_orders(self, job: Job) -> str:
        return orders_link(f"job__id__exact={job.pk}")

    def get_view_on_site_url(self, job: Job | None = None) -> str | None:
        return reverse("job", args=[job.name]) if job else None


class WaveAdmin(Listing):
    list_display = ["number", "job"]
    list_filter = ["job"]
    search_fields = ["job__name"]
    details = ["its_orders"]
    inlines = [ItemRows]

    def its_orders(self, wave: Wave) -> str:
        return orders_link(f"job__id__exact={wave.job_id}&step__wave__number={wave.number}")

    def get_view_on_site_url(self, wave: Wave | None = None) -> str | None:
        return reverse("card", args=[wave.job.name, wave.number]) if wave else None


class OrderAdmin(Listing):
    list_display = ["key", "job", "step", "status", "approved", "round", "used"]
    list_select_related = ["job", "step"]
    list_filter = ["job", "status", "approved", ("step__wave__number", ByWave), "step__kind"]
    search_fields = ["key", "task"]
    heavy = ORDER_TEXTS
    details = ["its_task", "variables", "needs", "reads", "writes", "checks", "digest", "dropped_by"]
    inlines = [AttemptRows]
    actions = actions.FOR_ORDERS

    @admin.display(description="Task")
    def its_task(self, order: Order) -> str:
        return block(order.task)

    def get_view_on_site_url(self, order: Order | None = None) -> str | None:
        return reverse("order", args=[order.job.name, order.pk]) if order else None


class AttemptAdmin(Listing):
    list_display = ["number", "order", "job", "outcome", "cause", "cost", "started_at", "ended_at"]
    list_select_related = ["job", "order"]
    list_filter = ["job", "outcome"]
    search_fields = ["order__key", "cause", "reason"]
    heavy = [*ATTEMPT_TEXTS, *(f"order__{name}" for name in ORDER_TEXTS)]
    details = [
        "cost_partial",
        "round",
        "agent",
        "author",
        "worker",
        "output",
        "approval",
        "its_reason",
        "its_brief",
        "its_log",
    ]
    inlines = [CheckRows]

    @admin.display(description="Reason")
    def its_reason(self, attempt: Attempt) -> str:
        return block(attempt.reason)

    @admin.display(description="Brief")
    def its_brief(self, attempt: Attempt) -> str:
        return block(store.text(attempt.brief))

    @admin.display(description="Log")
    def its_log(self, attempt: Attempt) -> str:
        return block(store.text(attempt.log) or attempt.tail)


class CheckAdmin(Listing):
    list_display = ["kind", "order", "attempt", "passed"]
    list_select_related = ["attempt__order"]
    list_filter = ["attempt__job", "kind", "passed"]
    search_fields = ["attempt__order__key", "reason"]
    heavy = ["reason", *(f"attempt__{name}" for name in AttemptAdmin.heavy)]
    details = ["its_reason", "order_digest", "output"]

    def order(self, check: Check) -> str:
        return check.attempt.order.key

    @admin.display(description="Reason")
    def its_reason(self, check: Check) -> str:
        return block(check.reason)
