"""Telling a person what ignore rules kept out of an output, and how to keep it."""

from collections.abc import Sequence

from coordination.models import Attempt, Item
from coordination.rules.words import counted, elided, some

ADVICE = "To keep a path, name it in the step's writes."
ABOUT_OUTPUTS = (
    Item.Kind.ACCEPT,
    Item.Kind.PILOT,
    Item.Kind.WAVE_CHECK,
    Item.Kind.FAILURE,
    Item.Kind.CONFLICT,
)


def describe(paths: Sequence[str] | None, most: int = 20, where: str = "") -> str:
    """One line about these paths, or nothing."""
    if not paths:
        return ""
    return f"Ignored, so left out{where}: {some((elided(path, 120) for path in paths), most)}. {ADVICE}"


def of_item(item: Item) -> str:
    """One line about the latest attempts of an item's orders and of their children, or nothing."""
    if item.kind not in ABOUT_OUTPUTS:
        return ""
    attempts = Attempt.objects.filter(
        job=item.wave.job_id,
        left_out__isnull=False,
        latest_of__step__wave=item.wave_id,
        latest_of__superseded=False,
    )
    rows = attempts.order_by("order__position").values_list("order__key", "order__parent", "left_out")
    members, orders, paths = set(item.orders), set(), list[str]()
    for key, parent, left_out in rows.iterator():
        while parent and key and key not in members:  # a child's id starts with its parent's
            key = key.rpartition("/")[0]
        if key in members:
            orders.add(key)
            paths += left_out or ()
    return describe(list(dict.fromkeys(paths)), 3, f" of {counted(len(orders), 'output')}")
