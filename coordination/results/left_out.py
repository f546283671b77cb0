"""Tells a person what ignore rules kept out of an output, and how to keep it."""

from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from coordination.models import Attempt, Item, Job
from coordination.results.outputs import finished_orders
from coordination.rules.text import counted, elided, some

ADVICE = "To keep a path, name it in the step's writes."
ABOUT_OUTPUTS = (
    Item.Kind.ACCEPT,
    Item.Kind.PILOT,
    Item.Kind.WAVE_CHECK,
    Item.Kind.FAILURE,
    Item.Kind.CONFLICT,
)


def describe(paths: Sequence[str] | None, most: int = 20, where: str = "") -> str:
    """Returns one line about these ignored paths, or "" if there are none."""
    if not paths:
        return ""
    return f"Ignored, so left out{where}: {some((elided(path, 120) for path in paths), most)}. {ADVICE}"


def of_item(item: Item) -> str:
    """Returns one line on what was left out of the outputs that an item asks about, or ""."""
    if item.kind not in ABOUT_OUTPUTS:
        return ""
    return _of_orders(_attempts(item.wave.job_id).filter(order__step__wave=item.wave_id), item.orders)


def of_export(job: Job, *, unapproved: bool) -> str:
    """Returns one line on what was left out of the exported outputs, or "".

    With `approve: auto`, no card told of it.
    """
    keys = finished_orders(job, unapproved=unapproved).values_list("key", flat=True)
    return _of_orders(_attempts(job.pk), keys)


def _attempts(job_id: int) -> QuerySet[Attempt]:
    return Attempt.objects.filter(job=job_id, left_out__isnull=False, latest_of__superseded=False)


def _of_orders(attempts: QuerySet[Attempt], keys: Iterable[str]) -> str:
    """Returns one line on what these orders left out. What a child left out counts for its parent."""
    if not attempts.exists():  # as usual, and then the keys of a large job need not be read
        return ""
    rows = attempts.order_by("order__position", "pk").values_list("order__key", "order__parent", "left_out")
    members, orders, paths = set(keys), set(), list[str]()
    for key, parent, left_out in rows.iterator():
        while parent and key and key not in members:  # a child's id starts with its parent's
            key = key.rpartition("/")[0]
        if key in members:
            orders.add(key)
            paths += left_out or ()
    return describe(list(dict.fromkeys(paths)), 3, f" of {counted(len(orders), 'output')}")
