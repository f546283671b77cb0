"""Makes seals: short digests of a row's fixed fields. An event stores the seal, so a later edit shows."""

from collections.abc import Iterable, Sequence

from coordination.rules.files import canonical, digest

# An order's seal also covers its id and its step's name, before these.
ORDER = (
    "position",
    "needs",
    "pilot",
    "parent",
    "digest",
    "task",
    "variables",
    "reads",
    "writes",
    "checks",
    "guarded",
    "allow_unchanged",
    "confirm",
)
CHECK = ("kind", "order_digest", "output", "passed", "reason")
NOTE = ("kind", "topic", "body", "author", "to", "paths")
ITEM = ("detail", "recommendation", "advice", "orders")


def seal(values: Iterable[object]) -> str:
    return digest(canonical(list(values)))[:16]


def seal_of(record: object, fields: Sequence[str]) -> str:
    return seal(getattr(record, name) for name in fields)
