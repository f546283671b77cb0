"""Keeps a job's cards equal to what its evidence calls for.

Each source below says which items should be up now. An item is left alone for as long as its evidence and its
figures stand. Otherwise it is replaced, so nobody approves what they did not see.
"""

from collections.abc import Sequence

from coordination.cards.forecast import Forecast
from coordination.cards.kinds import alternatives, blocked, outputs, stuck
from coordination.db.events import record_event
from coordination.models import Item, Job
from coordination.queries import progress
from coordination.rules import seals

SOURCES = (
    alternatives.picks,
    outputs.pilots,
    outputs.batches,
    stuck.failures,
    stuck.conflicts,
    stuck.questions,
    blocked.outages,
    blocked.budget,
    blocked.fan_outs,
    blocked.confirmations,
)


def due_items(job: Job) -> list[Item]:
    """Returns the items that should be up, unsaved. It only reads."""
    forecast = Forecast(job)
    return [spec.item(forecast) for source in SOURCES for spec in source(job)]


def sync_items(job: Job, due: Sequence[Item]) -> None:
    """Makes the job's pending items be these: keeps equal ones, withdraws others, and issues the rest."""
    missing = list(due)
    for item in job.items.pending() if progress.has_items(job) else ():
        fresh = next((other for other in missing if other.asks_the_same(item)), None)
        if fresh and _shows_the_same(item, fresh):
            missing = [other for other in missing if other is not fresh]
            continue
        if fresh:
            fresh.state = item.state  # what was put off stays put off
        item.state = Item.State.WITHDRAWN
        item.save(update_fields=["state"])
        record_event(job, "item.withdrawn", item=item.pk)
    for item in missing:
        item.save()
        record_event(
            job,
            "item.issued",
            item=item.pk,
            kind=item.kind,
            wave=item.wave.number,
            title=item.title,
            state=item.state,
            seal=seals.seal_of(item, seals.ITEM),
        )


def _shows_the_same(old: Item, new: Item) -> bool:
    if (old.title, old.orders, old.effects.keys()) != (new.title, new.orders, new.effects.keys()):
        return False
    if any(old.facts.get(name) != new.facts.get(name) for name in ("caveat", "rests", "past_budget")):
        return False
    extents = ((effect.extent, new.effects[answer].extent) for answer, effect in old.effects.items())
    return old.evidence == new.evidence and not any(a.exceeds(b) or b.exceeds(a) for a, b in extents)
