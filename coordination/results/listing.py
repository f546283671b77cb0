"""Lists a job's outputs with their fields and flags, as the command line and the HTTP API give them."""

from collections.abc import Iterator
from typing import Any

from coordination.db.bulk import chunks
from coordination.errors import BadInput
from coordination.models import Item, Job, Step
from coordination.models.orders import OrderQuerySet
from coordination.queries import cases, flags, summaries
from coordination.queries.steps import find_step
from coordination.rules.status import WITH_RESULT
from coordination.screening.fields import fields_of

LONGEST_SEARCH = 1000
COLUMNS = ("key", "step__name", "status", "approved", "latest__output", "latest__marked_fine")


def of_step(job: Job, step: str | None) -> OrderQuerySet:
    """Returns the orders of this step, or else of every step, in the order of the plan."""
    orders = job.orders.planned().order_by("position", "pk")
    return orders if step is None else orders.filter(step=find_step(job, step, Step.WORK))


def matching(orders: OrderQuerySet, *, flagged: bool, search: str) -> OrderQuerySet:
    if len(search) > LONGEST_SEARCH:
        raise BadInput(f"A search holds at most {LONGEST_SEARCH:,} characters.")
    orders = summaries.flagged(orders) if flagged else orders
    return orders.filter(summaries.mentions(orders, search)) if search else orders


def outputs(orders: OrderQuerySet) -> Iterator[dict[str, Any]]:
    """Yields a row for each order. Its fields are read from its files, so they are whole."""
    for rows in chunks(list(orders.values(*COLUMNS, "latest__summary__flags")), cases.AT_ONCE):
        results = [row["latest__output"] if row["status"] in WITH_RESULT else "" for row in rows]
        for row, texts in zip(rows, cases.texts_of(results), strict=True):
            shown = row["status"] in WITH_RESULT and not row["latest__marked_fine"]
            found = (shown and row["latest__summary__flags"]) or []
            yield {
                "id": row["key"],
                "step": row["step__name"],
                "status": row["status"],
                "approved": row["approved"],
                "fields": fields_of(texts),
                "flags": [{"kind": flag["kind"], "why": flag["why"]} for flag in found],
            }


def flags_of(item: Item) -> dict[str, Any]:
    """Returns the keys that tell of an item's flags."""
    groups = [
        {
            "kind": group.kind,
            "title": group.title,
            "count": group.count,
            "orders": group.keys,
            "outputs": group.attempt_ids,
            "examples": [{"id": output.key, "why": output.why} for output in group.examples],
        }
        for group in flags.groups(item)
    ]
    return {"flags": groups, "unscreened": flags.unscreened(item)}
