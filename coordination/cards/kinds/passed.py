"""Says in plain words which checks some outputs have passed."""

from collections.abc import Sequence
from itertools import chain

from coordination.models import Order
from coordination.review import reviewers
from coordination.rules.text import counted, some

# What each key of a check looks at.
CHECKED = {
    "run": "a command",
    "schema": "JSON format",
    "contains": "required text",
    "absent": "forbidden text",
    "matches": "a pattern",
    "words": "length",
    "length_ratio": "length",
    "keeps": "parts kept from the input",
}


def passed(orders: Sequence[Order], which: str = "", *, together: bool | None = None) -> str:
    """Returns a sentence without its full stop.

    `which` names the outputs. `together` says whether the wave checks have passed, if there are any.
    """
    one_of_each = {order.step_id: order.pk for order in orders}  # their checks differ only in values
    examples = Order.objects.filter(pk__in=one_of_each.values()).select_related("step", "job")
    by_step = {order.step.name: checked_by(order) for order in examples.order_by("position")}
    checked = [*dict.fromkeys(chain(*by_step.values())), *["the wave checks"] * bool(together)]
    but = ", but the wave checks have not run on the current result" * (together is False)
    done = are_done(len(orders)) + which
    if not checked:
        return done + (but or ", with no checks set")
    if not together and (unchecked := some(name for name, words in by_step.items() if not words)):
        return f"{done}, with no checks set for {unchecked}; the others passed theirs ({some(checked)}){but}"
    their = "its" if len(orders) == 1 else "their"
    return f"{counted(len(orders), 'output')}{which} passed {their} checks ({some(checked)}){but}"


def are_done(count: int) -> str:
    return f"{counted(count, 'output')} {'is' if count == 1 else 'are'} done"


def checked_by(order: Order) -> list[str]:
    """Names what an order's checks look at."""
    checks = [words for check in order.checks for key, words in CHECKED.items() if key in check]
    checks += [f"no {fault}" for check in order.checks for fault in check.get("avoids") or ()]
    return checks + ["an agent's review"] * bool(reviewers.review_of(order))
