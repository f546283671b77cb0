"""A person answers an item, or gives a verdict on an output of its sample."""

from collections.abc import Sequence

from coordination.cards import effects, readings, verdicts
from coordination.errors import BadInput, NotFound, Refused
from coordination.gate import change
from coordination.line import rounds
from coordination.line.advance import advance
from coordination.models import Decision, Item, Sample
from coordination.rules import limits
from coordination.rules.words import some, storable

LONGEST_NOTE = limits.NOTE_CHARACTERS
FOR_ALL_ORDERS = (Item.Kind.BUDGET, Item.Kind.OUTAGE)


class Outdated(Refused):
    """The item was answered or withdrawn in the meantime. `successor` is what is asked now, if anything."""

    def __init__(self, item: Item) -> None:
        self.item, self.successor = item, item.successor()
        if decision := item.decisions.exclude(answer="later").first():
            told = f"Item {item.pk} was already answered: {decision}."
        else:
            why = "its job was cancelled" if item.job.cancelled else "what it showed has changed"
            told = f"Item {item.pk} was withdrawn, because {why}."
        now = (
            f" Item {self.successor.pk} stands in its place: {self.successor.title}" if self.successor else ""
        )
        super().__init__(told + now)


def answer(item_id: int, choice: str, actor: str, note: str = "", orders: Sequence[str] = ()) -> Decision:
    """`choice` is yes, later or one of the item's answers. Given `orders`, the others are asked anew."""
    note = clean_note(note)
    with change(durable=True):
        item = Item.objects.select_related("job", "wave").filter(pk=item_id).first()
        if item is None:
            raise NotFound(f"There is no item {item_id}.")
        if item.state not in Item.PENDING:
            raise Outdated(item)
        if choice == "later":
            if orders:
                raise BadInput("Later is for a whole item, so it takes no orders.")
            item.state = Item.State.LATER
            item.save(update_fields=["state"])
            decision = rounds.decide(item.job, choice, actor, note, item)
            if item.kind == Item.Kind.QUESTION:  # another may be waiting for its place
                advance(item.job)
            return decision

        chosen = item.recommendation if choice == "yes" else choice
        _check(item, chosen, orders)
        decision = effects.apply(item, chosen, actor, note, list(dict.fromkeys(orders)))
        advance(item.job)
        return decision


def _check(item: Item, chosen: str, orders: Sequence[str]) -> None:
    if chosen not in item.answers:
        options = ", ".join(["yes", "later", *item.answers])
        raise BadInput(f"{chosen!r} does not answer this {item.kind} item. Its answers are: {options}.")
    rechecks = item.kind == Item.Kind.WAVE_CHECK and chosen in ("repair", "retry")
    if orders and (item.kind in FOR_ALL_ORDERS or chosen == "stop" or rechecks):
        raise BadInput(f"The answer {chosen} is for the whole item, so it takes no orders.")
    if strangers := sorted(set(orders) - set(item.orders)):
        raise BadInput(f"Item {item.pk} is not about {some(strangers)}.")


def give_verdict(sample_id: int, verdict: str, actor: str, note: str = "") -> Sample:
    note = clean_note(note)
    if verdict not in Sample.Verdict.values:
        raise BadInput(f"A verdict is fine or defect, not {verdict!r}.")
    if verdict == Sample.Verdict.DEFECT and not note:
        raise BadInput("A defect needs a note: it tells the agent what to put right.")
    with change(durable=True):
        sample = Sample.objects.select_related("attempt__order__job", "batch").filter(pk=sample_id).first()
        if sample is None:
            raise NotFound(f"There is no sample {sample_id}.")
        order = sample.attempt.order
        if order.job.cancelled or order.superseded or order.latest_id != sample.attempt_id:
            raise Refused(f"This output of {order.key} is no longer up for approval.")
        if sample.attempt.approval_id:
            raise Refused(f"{order.key} is already approved. To have it redone, retry it with a note.")
        if sample.verdict == verdict:
            raise Refused(f"{sample.reader} has already read {order.key}, and found it {verdict}.")
        readings.issue_readings(
            order.job, verdicts.note_verdict(sample, verdict, note, actor, by_model=False)
        )
        if verdicts.Tally.of(sample.batch).defects:  # otherwise no item can have changed
            advance(order.job)
        return sample


def clean_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise BadInput(f"A note holds at most {LONGEST_NOTE:,} characters, and this one has {len(note):,}.")
    return storable(note.replace("\r\n", "\n")).strip()
