"""Keeps a job's cards equal to what its evidence calls for.

Each source below says which items should be up now. An item whose evidence still stands is left alone;
the others are withdrawn, so nobody approves what they did not see.
"""

from collections.abc import Iterable, Iterator

from coordination.cards.asking import blocks, results, stuck
from coordination.cards.asking.wanted import Wanted
from coordination.gate import record
from coordination.models import Item, Job
from coordination.rules import seals

SOURCES = (
    results.pilots,
    results.batches,
    stuck.failures,
    stuck.conflicts,
    stuck.questions,
    blocks.outages,
    blocks.budget,
    blocks.fan_outs,
    blocks.confirmations,
)


def wanted(job: Job) -> Iterator[Wanted]:
    for source in SOURCES:
        yield from source(job)


def put_up(job: Job, wanted: Iterable[Wanted], *, reprice: bool = False) -> None:
    """With `reprice`, an item is also replaced if what its yes starts and costs has changed."""
    missing = {want.evidence: want for want in wanted}
    for item in job.items.pending().defer("orders"):
        want = missing.get(item.evidence)
        if want and not (reprice and want.advice() != item.advice):
            del missing[item.evidence]
        else:
            item.state = Item.State.WITHDRAWN
            item.save(update_fields=["state"])
            record(job, "item.withdrawn", item=item.pk)
    for want in missing.values():
        item = want.item(job)
        item.save()
        record(
            job,
            "item.issued",
            item=item.pk,
            kind=item.kind,
            wave=item.wave.number,
            title=item.title,
            seal=seals.seal_of(item, seals.ITEM),
        )
