"""Groups flagged outputs for a card."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef

from coordination.db import store
from coordination.models import Attempt, Item, Job, Order, Step, Summary
from coordination.models.orders import OrderQuerySet
from coordination.queries import summaries
from coordination.screening import KINDS, VERSION, Kind

MOST_GROUPS = 5
EXAMPLES = 3

OTHER = "other"  # the kind of the last group, where it holds several
UNMEASURED = "unmeasured"  # the flag of an output on which measuring failed
GROUP_KINDS = {
    **KINDS,
    UNMEASURED: Kind("Could not be screened", ""),
    OTHER: Kind("Other flags", ""),
}


@dataclass(frozen=True)
class Flagged:
    """An output, with its first flag: a cause comes before its symptoms."""

    order_id: int
    key: str
    attempt_id: int
    kind: str
    why: str
    severity: float


@dataclass(frozen=True)
class Group:
    kind: str
    outputs: Sequence[Flagged]  # the worst first

    @property
    def title(self) -> str:
        return GROUP_KINDS[self.kind].title

    @property
    def note(self) -> str:
        """A note to suggest for redoing them."""
        kinds = dict.fromkeys(output.kind for output in self.outputs)
        return " ".join(GROUP_KINDS[kind].note for kind in kinds).strip()

    @property
    def count(self) -> int:
        return len(self.outputs)

    @property
    def examples(self) -> Sequence[Flagged]:
        return self.outputs[:EXAMPLES]

    @property
    def keys(self) -> list[str]:
        return [output.key for output in self.outputs]

    @property
    def attempt_ids(self) -> list[int]:
        """The outputs that an action on this group is bound to."""
        return [output.attempt_id for output in self.outputs]


def asked_about(item: Item, among: OrderQuerySet | None = None) -> OrderQuerySet:
    """Returns the unapproved orders of an accept or pilot item. Other items show no flags.

    `among` is a part of the job's orders that the database finds more quickly than all of them.
    """
    orders = (item.job.orders.all() if among is None else among).unapproved()
    if item.kind == Item.Kind.PILOT:
        return orders.filter(step__name=item.topic, pilot=True).exclude(latest__batch=None)
    return orders.filter(latest__batch__in=item.batch_ids if item.kind == Item.Kind.ACCEPT else ())


def steps_of(item: Item) -> list[str]:
    """Returns the names of the steps whose outputs an item asks about."""
    asked = asked_about(item).filter(step=OuterRef("pk"))
    return list(item.wave.steps.filter(Exists(asked)).order_by("position").values_list("name", flat=True))


def unscreened(item: Item) -> int:
    """Counts the item's outputs that screening has not got to."""
    if item.kind == Item.Kind.COMPARE:
        return summaries.unscreened(item.job.orders.planned().filter(step__kind=Step.Kind.TRIAL)).count()
    if item.kind == Item.Kind.ACCEPT:  # its attempts say sooner than its orders that there are none
        screened = Summary.objects.filter(attempt=OuterRef("pk"), version=VERSION, screened=True)
        if not Attempt.objects.filter(~Exists(screened), batch__in=item.batch_ids).exists():
            return 0
    return summaries.unscreened(asked_about(item)).count()


def groups(item: Item) -> list[Group]:
    """Groups an item's flagged outputs by their first flag, the worst group first.

    The last of `MOST_GROUPS` takes all the kinds that are left, so that no flagged output is hidden.
    """
    with_flags = Summary.objects.filter(step__in=item.wave.steps.all(), severity__isnull=False)
    orders = asked_about(item, Order.objects.filter(pk__in=with_flags.values("attempt__order")))
    rows = summaries.flagged(orders).order_by("-latest__summary__severity", "position")
    outputs = [
        Flagged(pk, key, attempt, **flags[0])
        for pk, key, attempt, flags in rows.values_list("pk", "key", "latest", "latest__summary__flags")
    ]
    kinds = list(dict.fromkeys(output.kind for output in outputs))
    own = {kind for kind in kinds[: MOST_GROUPS - (len(kinds) > MOST_GROUPS)] if kind in GROUP_KINDS}
    members = defaultdict(list)
    for output in outputs:
        members[output.kind if output.kind in own else OTHER].append(output)
    return [Group(kind, members[kind]) for kind in [*kinds, OTHER] if kind in members]


def counts(items: Sequence[Item]) -> dict[int, int]:
    """Counts each item's flagged outputs, in one query."""
    batches = {item.pk: item.batch_ids for item in items}
    waves = {item.wave_id for item in items if item.batch_ids}
    with_flags = Summary.objects.filter(step__wave__in=waves, severity__isnull=False)
    orders = summaries.flagged(Order.objects.filter(pk__in=with_flags.values("attempt__order")).unapproved())
    found = dict(orders.order_by().values_list("latest__batch").annotate(Count("pk")))
    return {pk: sum(found.get(batch, 0) for batch in ids) for pk, ids in batches.items()}


def awaited(job: Job) -> list[Item]:
    """Returns the items that `approve: unflagged` cannot answer yet, because screening has not got there."""
    if store.plan(job).approve != "unflagged":
        return []
    items = job.items.filter(kind=Item.Kind.ACCEPT, state=Item.State.OPEN).defer("orders")
    return [item for item in items if unscreened(item)]
