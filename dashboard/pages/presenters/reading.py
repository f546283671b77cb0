"""Says what needs a look before an item's outputs are accepted: first the flagged, and then the sample."""

from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from coordination.models import Batch, Item, Sample
from coordination.queries import flags
from coordination.review import verdicts
from coordination.review.tallies import UNREAD, Tally
from coordination.rules.statements import is_weak
from coordination.rules.text import counted
from dashboard.pages.presenters.sample import SampleReader

ABOUT_OUTPUTS = (Item.Kind.ACCEPT, Item.Kind.PILOT)
DEFECTS = 3


def address(item: Item, anchor: str | None = None, **query: object) -> str:
    place = [item.wave.job.name, item.wave.number]
    return reverse("card", args=place, query={"item": item.pk, **query}, fragment=anchor)


@dataclass(frozen=True)
class NextRead:
    """The next thing to read."""

    label: str
    url: str


@dataclass
class Reading:
    item: Item
    asked: int = 0  # the id of the sampled output to open
    screened: bool = False  # its outputs are known to be screened, which saves a query

    @property
    def _live(self) -> bool:
        return self.item.kind in ABOUT_OUTPUTS and self.item.state in Item.PENDING

    @cached_property
    def groups(self) -> list[flags.Group]:
        return flags.groups(self.item) if self._live else []

    @property
    def flagged(self) -> int:
        return sum(group.count for group in self.groups)

    @cached_property
    def unscreened(self) -> int:
        return flags.unscreened(self.item) if self._live and not self.screened else 0

    @cached_property
    def steps(self) -> list[str]:
        return flags.steps_of(self.item)[:3] if self._live else []

    @cached_property
    def readers(self) -> list[SampleReader]:
        """One for each of the item's samples, the newest first. Each redo has its own."""
        item = self.item
        batches = Batch.objects.filter(pk__in=item.batch_ids)
        if item.kind == Item.Kind.PILOT:
            batches = item.wave.batches.filter(pilot=True, attempts__order__step__name=item.topic)
        found = Batch.objects.filter(pk__in=batches.values("pk")).defer("members").order_by("-pk")
        stored = item.facts if self._live else {}  # an item is replaced when its figures change
        rests = dict(zip(stored.get("batches", ()), stored.get("rests", ()), strict=False))
        tallies = (Tally.of(batch, rests.get(batch.pk)) for batch in found.select_related("wave__job"))
        readers = [SampleReader(tally, self.asked) for tally in tallies if tally.samples]
        if item.kind == Item.Kind.PILOT and self._live:  # one that was replaced unread shows nothing
            readers[1:] = [reader for reader in readers[1:] if reader.readers or reader.unread]
        return readers

    @cached_property
    def reader(self) -> SampleReader | None:
        """The sample that was asked for, or else the one that has most need of a reader."""
        asked = [reader for reader in self.readers if reader.sample.pk == self.asked]
        return next(iter(asked or [each for each in self.readers if each.unread] or self.readers), None)

    @property
    def named_readers(self) -> list[tuple[str, SampleReader]]:
        """Each sample with a name for it, if there are several."""
        count = len(self.readers)
        if self.item.kind == Item.Kind.PILOT:
            names = ["After the redo", *["Before the redo"] * count]
        else:
            names = [f"Redo {number} of {count}" for number in range(count, 0, -1)]
        return list(zip(names, self.readers, strict=False)) if count > 1 else []

    @cached_property
    def defects(self) -> list[Sample]:
        """The latest defects that reading found. Each may have others of its kind."""
        found = verdicts.defects_in({reader.batch.pk for reader in self.readers}) if self._live else []
        return found[-DEFECTS:]

    @cached_property
    def next(self) -> NextRead | None:
        """What to read before answering. If the evidence speaks for a redo, only what may overturn that."""
        if not self._live:
            return None
        if self.item.recommendation != "accept":
            return self._redone()
        if self.groups:
            url = address(self.item, "flags", flag=self.groups[0].kind)
            return NextRead(f"Look at {counted(self.flagged, 'flagged output')}", url)
        if unread := [sample for reader in self.readers for sample in reader.unread]:
            more = "more " * any(reader.read for reader in self.readers)
            url = address(self.item, "sample", sample=unread[0].pk)
            return NextRead(f"Read {counted(len(unread), f'{more}output')}", url)
        return None

    @property
    def undecided(self) -> bool:
        """Whether the sample is read, and says too little to recommend either answer."""
        if self.next or not self._live or self.item.recommendation != "accept":
            return False
        return self.item.kind == Item.Kind.ACCEPT and any(is_weak(r.tally.inference) for r in self.readers)

    def _redone(self) -> NextRead | None:
        """Offers the unread outputs that replace a pilot's defects, since each may put its defect right."""
        faulty = {defect.attempt.order_id for defect in self.defects}
        unread = [
            each for reader in self.readers for each in reader.unread if each.attempt.order_id in faulty
        ]
        if not unread:
            return None
        url = address(self.item, "sample", sample=unread[0].pk)
        return NextRead(f"Read {counted(len(unread), 'redone output')}", url)

    @property
    def unread(self) -> bool:
        """Whether yes would accept outputs of which none was read, or whose flags nobody has seen."""
        if not self._live or self.item.recommendation != "accept" or not self.item.count:
            return False
        return bool(self.groups or self.unscreened or self.item.facts.get("caveat") == UNREAD)
