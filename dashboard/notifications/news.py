"""Tells from a job's history when a card is news."""

from django.db.models import Max, Q

from coordination.models import Item, Job, Wave
from coordination.queries import flags

MOVES = ("attempt.started", "attempt.ended", "decision", "job.submitted")


def open_cards() -> list[tuple[Wave, int]]:
    """Returns each wave that has open items, with the id of the newest."""
    items = Item.objects.filter(state=Item.State.OPEN).order_by()
    newest = dict(items.values_list("wave").annotate(Max("pk")))
    return [(wave, newest[pk]) for pk, wave in Wave.objects.select_related("job").in_bulk(newest).items()]


def awaits_screening(wave: Wave) -> bool:
    """Returns whether the plan may yet answer the whole card by itself."""
    awaited = [item.pk for item in flags.awaited(wave.job)]
    return bool(awaited) and not wave.items.filter(state=Item.State.OPEN).exclude(pk__in=awaited).exists()


def find_opener(wave: Wave, newest: int) -> int:
    """Finds the item that last put this card in the inbox. Those that join or replace it are no news.

    Nor is one that follows at once from the answer that emptied the card: whoever gave it is looking.
    """
    lines = wave.job.events.filter(kind__in=["item.issued", "item.withdrawn", "decision"])
    ours = set(wave.items.filter(pk__lte=newest).values_list("pk", flat=True))
    up: set[int] = set()
    opener, opened, emptied = newest, 0, 0
    for seq, kind, item, state in lines.values_list("seq", "kind", "data__item", "data__state"):
        if kind == "item.issued" and item in ours and state != Item.State.LATER:
            if not up and _moved(wave.job, emptied, seq):
                opener, opened = item, seq
            up.add(item)
        elif item in up:
            up.remove(item)
            emptied = seq
    before = _replaced(Item.objects.get(pk=opener), opened)
    return find_opener(before.wave, before.pk) if before else opener


def _replaced(item: Item, issued: int) -> Item | None:
    """Finds the item that asked the same until this one was issued. It may be on another card."""
    same = (
        Q(kind=item.kind, topic=item.topic) if item.kind == Item.Kind.QUESTION else Q(evidence=item.evidence)
    )
    if not (before := item.job.items.filter(same, pk__lt=item.pk).order_by("pk").last()):
        return None
    withdrawal = item.job.events.filter(kind="item.withdrawn", data__item=before.pk).first()
    return before if withdrawal and not _moved(item.job, withdrawal.seq, issued) else None


def _moved(job: Job, since: int, until: int) -> bool:
    """Says whether an attempt, a decision or a submit lies between two events."""
    between = job.events.filter(seq__gt=since, seq__lt=until)
    return until > since + 1 and between.filter(kind__in=MOVES).exists()
