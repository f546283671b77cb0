"""Works out the status and bases of every order of a job, in one pass from the first wave to the last.

An order's *cell* is the paths that it may write. Orders whose cells overlap are *writers* in one queue, and
take turns. An order starts from its *bases*: the outputs that it needs, and those of the writers just ahead
of it. Bases always lie in an earlier wave, or earlier in the same wave's queue, so nothing can wait in a
circle.

Each order goes in as an `Entry`, and comes out as a `Place`. Later orders see it as a `Link`. To work out
only a few orders, pass those that they start from as `Known`.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coordination.rules.cells import Index
from coordination.rules.files import Output, digest
from coordination.rules.outcomes import Outcome
from coordination.rules.queue import QueuePlace
from coordination.rules.status import DROPPED, PASSED_OVER, UNFINISHED, WITH_RESULT, Evidence, Status, derive


@dataclass(slots=True)
class StepEntry:
    """What `resolve` needs to know of a step."""

    name: str
    wave: int
    needs: Sequence[str] = ()
    piloting: bool = False
    repair: bool = False  # it mends its whole wave, so whatever needs a part of that wave needs it too
    deferred: bool = False  # its orders are known only once its needs are approved
    issued_from: tuple[str, ...] | None = None  # the outputs that a deferred step last fanned out over
    trial: bool = False  # it tries an alternative, so no writer starts from its outputs


@dataclass(slots=True)
class Entry:
    """What `resolve` needs to know of an order."""

    id: int
    key: str
    step: StepEntry
    position: int
    evidence: Evidence
    needs: Sequence[str] = ()
    writes: Sequence[str] = ()  # left empty where no other cell overlaps it
    turn: int | None = None
    pilot: bool = False
    parent: int | None = None
    ahead: Sequence[int] | None = None  # the writers just ahead of it, if they need not be looked for


class Link(NamedTuple):
    """What an order or a step offers to the orders that start from it."""

    outputs: tuple[str, ...] | None = None  # None: not known yet
    sound: bool = False  # the outputs exist, and so do their bases
    approved: bool = False
    gone: bool = False  # it ended with nothing
    stale: bool = False  # it is about to be redone on other bases, so its digest will change
    unapproved: int = 0  # the id of the newest of its orders that is yet to be approved


class Known(NamedTuple):
    """An order whose link is given, and not worked out again. It may stand for several of one step."""

    id: int
    key: str
    step: StepEntry
    link: Link
    place: QueuePlace
    writes: Sequence[str] = ()


class Place(NamedTuple):
    """What `resolve` finds for one order."""

    status: Status
    bases: tuple[str, ...] | None  # None: not known yet
    held: bool  # it may not start yet, or its result may not be built on
    approved: bool  # its result is, and so are all its bases
    stale: bool  # its result was made from bases that are being replaced, or are gone


@dataclass
class Resolution:
    """What `resolve` finds for a job. Orders go by their ids, and steps by their names."""

    places: dict[int, Place] = field(default_factory=dict)
    joins: dict[str, bytes] = field(default_factory=dict)  # a step's outputs as one base, by digest
    steps: dict[str, Link] = field(default_factory=dict)
    needs: dict[str, Link] = field(default_factory=dict)  # per step, all the whole steps that it needs
    ahead: dict[int, list[int]] = field(default_factory=dict)  # per writer, those just ahead of it
    waits_for: dict[int, int] = field(default_factory=dict)  # per order, the newest that holds it up
    reissuing: bool = False  # a deferred step has fanned out over outputs that are being replaced


def resolve(steps: Iterable[StepEntry], entries: Iterable[Entry], known: Iterable[Known] = ()) -> Resolution:
    """Returns each order's status and bases, and what each step offers to those that need it."""
    resolution = Resolution()
    steps_by_wave = defaultdict(list)
    for step in steps:
        steps_by_wave[step.wave].append(step)
    by_id = {entry.id: entry for entry in entries}
    children = sorted((entry for entry in by_id.values() if entry.parent), key=lambda entry: entry.id)
    for child in reversed(children):  # the youngest first, since a parent waits for its children
        resolution.places[child.id] = _place_child(child, by_id[child.parent or 0])
    queues: dict[int, list[Entry | Known]] = defaultdict(list)
    members: list[Entry | Known] = [*known, *(entry for entry in by_id.values() if not entry.parent)]
    for member in sorted(members, key=_queue_place):
        queues[member.step.wave].append(member)

    orders: dict[str, Link] = {}
    writers = _Writers()
    for wave in sorted(steps_by_wave):
        for step in steps_by_wave[wave]:
            resolution.needs[step.name] = _all([resolution.steps[name] for name in step.needs])

        links: dict[str, dict[str, Link]] = defaultdict(dict)
        for member in queues[wave]:
            if isinstance(member, Known):
                link = member.link
                writers.add(member, link)
            else:
                link = _resolve_entry(member, orders, writers, resolution)
            links[member.step.name][member.key] = link

        mended = [step.name for step in steps_by_wave[wave] if step.repair]
        repairs = [link for name in mended for link in links[name].values() if not link.gone]
        for step in steps_by_wave[wave]:
            whole = _whole(step, resolution, links[step.name].values())
            resolution.steps[step.name] = _all([whole, *repairs])
            orders.update({key: _all([link, *repairs]) for key, link in links[step.name].items()})

    for child in children:
        if child.evidence.result and resolution.places[child.parent or 0].approved:
            resolution.places[child.id] = resolution.places[child.id]._replace(approved=True)
    return resolution


class _Writers:
    """The writers that have had their turn in the pass."""

    def __init__(self) -> None:
        self.links: dict[int, tuple[int, Link]] = {}  # by id, each with its wave
        self._last: Index[int] = Index()

    def add(self, writer: Entry | Known, link: Link) -> None:
        self.links[writer.id] = writer.step.wave, link
        for pattern in () if writer.step.trial else writer.writes:
            self._last.put(pattern, writer.id)

    def ahead_of(self, entry: Entry) -> list[int]:
        """Returns the last writer of each pattern that overlaps the entry's cell."""
        if entry.ahead is not None:
            return list(entry.ahead)
        return sorted({pk for pattern in entry.writes for pk in self._last.overlapping(pattern)})


def _resolve_entry(entry: Entry, orders: dict[str, Link], writers: _Writers, resolution: Resolution) -> Link:
    """Adds an order's place to the resolution, and returns its link."""
    needs = [resolution.needs[entry.step.name], *(orders.get(key, Link(gone=True)) for key in entry.needs)]
    holding = [link for link in needs if not link.approved]
    if entry.writes:
        resolution.ahead[entry.id] = writers.ahead_of(entry)
        for wave, link in map(writers.links.__getitem__, resolution.ahead[entry.id]):
            needs.append(link)
            if not (link.sound if wave == entry.step.wave else link.approved):
                holding.append(link)
    if holding and (newest := max(link.unapproved for link in holding)):
        resolution.waits_for[entry.id] = newest

    place = resolution.places[entry.id] = _place(entry, _all(needs), released=not holding)
    result = entry.evidence.result
    link = link_of(entry.id, place, [result.output] if result else [])
    if entry.writes and place.status not in PASSED_OVER:
        writers.add(entry, link)
    return link


def _place_child(child: Entry, parent: Entry) -> Place:
    """Returns a child's place, and marks its parent's evidence if the child is unfinished.

    A child is outside the queue: it starts from its parent's draft, once the parent has yielded.
    """
    held = parent.evidence.last == Outcome.RUNNING and not child.evidence.attempts
    status = derive(child.evidence, held=held)
    parent.evidence.children |= status in UNFINISHED
    return Place(status, bases=None, held=held, approved=False, stale=False)


def _queue_place(member: Entry | Known) -> QueuePlace:
    if isinstance(member, Known):
        return member.place
    return QueuePlace.of(member.step.wave, member.turn, member.pilot, member.position)


def _all(links: Sequence[Link]) -> Link:
    """Combines links into one, as seen by an order that needs them all."""
    if len(links) == 1:
        return links[0]
    known = all(link.outputs is not None for link in links)
    return Link(
        outputs=tuple(sorted({name for link in links for name in link.outputs or ()})) if known else None,
        sound=all(link.sound for link in links),
        approved=all(link.approved for link in links),
        gone=any(link.gone for link in links),
        stale=any(link.stale for link in links),
        unapproved=max((link.unapproved for link in links), default=0),
    )


def _place(entry: Entry, under: Link, *, released: bool) -> Place:
    """Returns an order's place, given all that it starts from."""
    result = entry.evidence.result
    held = not released or (entry.step.piloting and not entry.pilot and not result)
    moved = result is not None and under.outputs is not None and under.outputs != tuple(result.bases)
    stale = result is not None and (moved or under.stale or under.gone)
    return Place(
        status=derive(entry.evidence, held=held, abandoned=under.gone),
        bases=under.outputs,
        held=held or stale,
        approved=bool(result and result.approved and under.approved and not stale),
        stale=stale,
    )


def link_of(order_id: int, place: Place, outputs: Iterable[str]) -> Link:
    """Returns an order's link. For several orders with equal places, pass the newest one's id."""
    unapproved = 0 if place.approved or place.status in DROPPED else order_id
    if place.status in WITH_RESULT and not place.stale and place.bases is not None:
        return Link(tuple(sorted(set(outputs))), not place.held, place.approved, unapproved=unapproved)
    return Link(gone=place.status in DROPPED, stale=place.stale, unapproved=unapproved)


def _whole(step: StepEntry, resolution: Resolution, members: Iterable[Link]) -> Link:
    """Returns one link for all of a step's orders that were not dropped, with their outputs as one base."""
    needs = resolution.needs[step.name]
    if step.deferred and (step.issued_from is None or step.issued_from != needs.outputs):
        resolution.reissuing |= step.issued_from is not None and not needs.gone
        return Link(gone=needs.gone)
    kept = [link for link in members if not link.gone]
    if not kept:
        return Link(gone=True)
    whole = _all(kept)
    if whole.outputs is None or len(whole.outputs) == 1:
        return whole
    join = Output(bases=whole.outputs).encode()
    resolution.joins[name := digest(join)] = join
    return whole._replace(outputs=(name,))
