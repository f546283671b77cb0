"""Lists what was asked, read and decided: items, samples, decisions and events."""

import json

from django.contrib import admin

from coordination.models import Decision, Event, Item
from coordination.rules.text import some
from dashboard.admin.base import Listing, Rows, block


class DecisionRows(Rows):
    model = Decision
    fields = ["answer", "actor", "note", "at"]


class ItemAdmin(Listing):
    list_display = ["title", "job", "wave", "kind", "state", "count", "created_at"]
    list_select_related = ["job", "wave"]
    list_filter = ["job", "kind", "state"]
    search_fields = ["title", "detail"]
    heavy = ["orders", "detail"]
    details = ["its_orders", "detail", "recommendation", "advice", "example"]
    inlines = [DecisionRows]

    @admin.display(description="Orders")
    def its_orders(self, item: Item) -> str:
        return some(item.orders, 50)


class SampleAdmin(Listing):
    list_display = ["key", "batch", "verdict", "reader", "model_verdict", "model_reader"]
    list_select_related = ["batch"]
    list_filter = ["attempt__job", "verdict", "model_verdict"]
    search_fields = ["key", "note", "model_note", "reader"]
    heavy = ["batch__members"]
    details = ["note", "model_note", "attempt", "rank"]


class DecisionAdmin(Listing):
    list_display = ["answer", "job", "item", "actor", "read", "at"]
    list_select_related = ["job", "item"]
    list_filter = ["job", "answer", "actor"]
    search_fields = ["actor", "note"]
    heavy = ["item__orders", "item__detail"]
    details = ["note", "its_orders"]

    @admin.display(description="Orders")
    def its_orders(self, decision: Decision) -> str:
        return some(decision.orders.values_list("key", flat=True), 50)


class EventAdmin(Listing):
    list_display = ["kind", "job", "seq", "order", "actor", "at"]
    list_select_related = ["job"]
    list_filter = ["job", "kind"]
    search_fields = ["order", "actor"]
    heavy = ["data"]
    details = ["its_data", "hash"]

    @admin.display(description="Data")
    def its_data(self, event: Event) -> str:
        return block(json.dumps(event.data, indent=2, ensure_ascii=False))
