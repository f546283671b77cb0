"""The base classes of every list and inline: everyone may read, nobody may edit, and size costs nothing."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from coordination.rules.text import trimmed
from dashboard.accounts import roles


class ReadOnly:
    def has_module_permission(self, request: HttpRequest) -> bool:
        return roles.may(request, "viewer")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return roles.may(request, "viewer")

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class Listing(ReadOnly, admin.ModelAdmin):  # type: ignore[type-arg]
    heavy: Sequence[str] = ()  # columns that a list should not load
    details: Sequence[str] = ()  # what a row's own page shows, after the list's columns
    ordering = ["-pk"]
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer(*self.heavy)

    def get_search_fields(self, request: HttpRequest) -> Any:
        return [f"{name}__mentions" for name in self.search_fields]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.list_display, *self.details]

    def has_steer_permission(self, request: HttpRequest) -> bool:
        return roles.may(request, "operator")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "POST":  # Django would drop a forbidden action without a word
            roles.demand(request, "operator")
        return super().changelist_view(request, {"title": str(self.opts.verbose_name_plural).title()})


class Rows(ReadOnly, admin.TabularInline):  # type: ignore[type-arg]
    show_change_link = True


def block(text: str) -> str:
    return format_html("<pre>{}</pre>", trimmed(text, 20_000)) if text else "-"
