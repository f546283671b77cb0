"""Groups flagged outputs for a card."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coordination.db import store
from coordination.models import Item, Job
from coordination.models.orders import OrderQuerySet
from coordination.queries import summaries
from coordination.screening import KINDS, Kind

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


def asked_about(item: Item) -> OrderQuerySet:
    """Returns the unapproved orders of an accept or pilot item. Other items show no flags."""
    job: Job = item.job
    if item.kind == Item.Kind.PILOT:
        return job.orders.unapproved().filter(step__name=item.topic, pilot=True).exclude(latest__batch=None)
    if item.kind == Item.Kind.ACCEPT:
        return job.orders.unapproved().filter(latest__batch=item.batch_id)
    return job.orders.none()


def groups(orders: OrderQuerySet) -> list[Group]:
    """Groups the flagged among these orders by their first flag, the worst group first.

    The last of `MOST_GROUPS` takes all the kinds that are left, so that no flagged output is hidden.
    """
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


def awaited(job: Job) -> list[Item]:
    """Returns the items that `approve: unflagged` cannot answer yet, because screening has not got there."""
    if store.plan(job).approve != "unflagged":
        return []
    items = job.items.filter(kind=Item.Kind.ACCEPT, state=Item.State.OPEN).defer("orders")
    return [item for item in items if summaries.unscreened(asked_about(item)).exists()]
