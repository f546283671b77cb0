"""Lists what agents shared: records and notes."""

from dashboard.admin.base import Listing


class RecordVersionAdmin(Listing):
    list_display = ["name", "job", "version", "kind", "author", "at"]
    list_select_related = ["job"]
    list_filter = ["job", "kind"]
    search_fields = ["name", "author"]
    heavy = ["data", "changed", "refs"]
    details = ["data", "changed", "refs", "order"]


class NoteAdmin(Listing):
    list_display = ["kind", "job", "topic", "author", "to", "score", "at"]
    list_select_related = ["job"]
    list_filter = ["job", "kind"]
    search_fields = ["topic", "author", "body"]
    heavy = ["body", "paths"]
    details = ["body", "paths", "reply_to", "attempt", "retired_at"]
