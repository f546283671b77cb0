"""Checks the events against their hash chain, and every other record against the events."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from coordination.results.ledger.layout import attempt_names
from coordination.results.ledger.records import Ledger, Record
from coordination.results.ledger.replay import Replay, sample_key, sample_name
from coordination.results.ledger.tolerances import Tolerances
from coordination.rules import seals
from coordination.rules.files import chained

SEALED = {
    "order": "its terms or its place in the plan",
    "attempt": "its reason",
    "check": "its verdict, its reason or what it judged",
    "batch": "its members",
    "item": "what it asks",
    "note": "its text, its author or its address",
}


class NamedRecord(NamedTuple):
    """A record of the ledger, with the key that the events know it by and its name in a fault."""

    kind: str
    key: Any
    name: str
    record: Record
    seal: str = ""


def chain_faults(ledger: Ledger) -> Iterator[str]:
    """Yields a sentence for each break in the chain of events.

    Each link is tested by itself, so one changed event is named and not all those after it.
    """
    seq, head = 0, ""
    for event in ledger.events:
        if event.seq <= seq:
            yield f"Event {event.seq} ({event.kind}) is repeated or out of order."
            continue
        if event.seq > seq + 1:
            yield f"{_events(seq + 1, event.seq - 1)} missing."
        elif event.hash != chained(head, event.model_dump(exclude={"hash"})):
            yield f"Event {event.seq} ({event.kind}) was changed: its hash does not fit."
        if event.seq > ledger.job.seq:
            yield f"Event {event.seq} ({event.kind}) was added: the chain ends at {ledger.job.seq}."
        seq, head = event.seq, event.hash
    if seq < ledger.job.seq:
        yield f"The chain is cut short. {_events(seq + 1, ledger.job.seq)} missing."
    elif seq == ledger.job.seq and head != ledger.job.head:
        yield f"Event {seq} is not the one that the chain ends with."


def _events(first: int, last: int) -> str:
    return f"Event {first} is" if first == last else f"Events {first} to {last} are"


def record_faults(ledger: Ledger) -> Iterator[str]:
    """Yields a sentence for each record that the events show to be added, changed or missing."""
    replay = Replay()
    tolerances = Tolerances(replay, {batch.id: batch for batch in ledger.batches})
    for event in ledger.events:
        try:
            replay.follow(event)
            yield from tolerances.faults_at(event)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            yield f"Event {event.seq} ({event.kind}) does not follow from the events before it."
    yield from replay.faults
    for order in ledger.orders:
        if order.confirmed and not replay.yeses[order.serial]:
            yield f"The order {order.id} is marked as confirmed, but no event says so."
    for named in _records(ledger):
        if (expected := replay.expected[named.kind].pop(named.key, None)) is None:
            yield _capital(f"{named.name} was added: no event tells of it.")
            continue
        if expected.pop("seal", named.seal) != named.seal:
            yield _capital(f"{named.name} was changed in {SEALED[named.kind]}.")
        for name, value in expected.items():
            if (found := getattr(named.record, name)) != value:
                yield _capital(
                    f"{named.name} was changed: {name} is {found!r:.80}, and the events say {value!r:.80}."
                )
    for kind, left in replay.expected.items():
        for key in left:
            yield _capital(f"{replay.names.get((kind, key), f'{kind} {key}')} is missing.")


def _records(ledger: Ledger) -> Iterator[NamedRecord]:
    names = attempt_names(ledger)
    yield NamedRecord("job", 0, "the job", ledger.job)
    for order in ledger.orders:
        seal = seals.seal_of(order, ("id", "step", *seals.ORDER))
        yield NamedRecord("order", order.serial, f"the order {order.id}", order, seal)
    for attempt in ledger.attempts:
        yield NamedRecord("attempt", attempt.id, names[attempt.id], attempt, seals.seal([attempt.reason]))
    for check in ledger.checks:
        name = f"the {check.kind} of {names.get(check.attempt, 'an unknown attempt')}"
        yield NamedRecord(
            "check", (check.attempt, check.kind), name, check, seals.seal_of(check, seals.CHECK)
        )
    for batch in ledger.batches:
        yield NamedRecord("batch", batch.id, f"batch {batch.id}", batch, seals.seal([batch.members]))
    for sample in ledger.samples:
        key = sample_key(sample.batch, sample.order, sample.attempt)
        yield NamedRecord("sample", key, sample_name(sample.batch, sample.order), sample)
    for item in ledger.items:
        yield NamedRecord("item", item.id, f"item {item.id}", item, seals.seal_of(item, seals.ITEM))
    for note in ledger.notes:
        yield NamedRecord("note", note.id, f"{note.kind} {note.id}", note, seals.seal_of(note, seals.NOTE))
    for decision in ledger.decisions:
        yield NamedRecord("decision", decision.id, f"decision {decision.id}", decision)


def _capital(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
