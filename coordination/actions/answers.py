"""Takes a person's answer to an item."""

from collections.abc import Sequence

from coordination.actions import picking
from coordination.advance import advance
from coordination.cards import decisions, scope
from coordination.cards.descriptions import describe, describe_retry_with
from coordination.cards.forecast import Forecast
from coordination.cards.scope import NoteFor
from coordination.db.locking import locked_for
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Decision, Item, Order
from coordination.orders import transitions
from coordination.orders.assigning import find_agent
from coordination.rules import limits
from coordination.rules.effects import Effect, Extent, Grown
from coordination.rules.text import counted, some, storable

LONGEST_NOTE = limits.NOTE_CHARACTERS
LATER = Effect("Keeps the item for later. That holds only what depends on it.")


class Outdated(Refused):
    """A refusal of an item that was answered or withdrawn meanwhile.

    `successor` is what is asked now, if anything. `asked` is the item that was named, if `item` renewed it.
    """

    def __init__(self, item: Item, asked: Item | None = None) -> None:
        self.item, self.successor = item, item.successor()
        number = (asked or item).pk
        if decision := item.decisions.exclude(answer="later").first():
            told = f"Item {number} was already answered: {decision}."
        else:
            why = "its job was cancelled" if item.job.cancelled else "what it showed has changed"
            told = f"Item {number} was withdrawn, because {why}."
        if now := self.successor:
            told += f" Item {now.pk} stands in its place: {now.title} Yes: {now.advice}"
        super().__init__(told)


def answer(
    item_id: int,
    choice: str,
    actor: str,
    note: str = "",
    orders: Sequence[str] = (),
    *,
    note_for: NoteFor | None = None,
    shown: Extent | None = None,
    agent: str | None = None,
) -> Decision:
    """Answers an item with yes, later or one of its answers. Given `orders`, the others are asked anew.

    It is refused if it would do more than `shown` or, without that, more than the item says.
    `agent` is the one to retry its orders with.
    """
    note, picked = clean_note(note), picking.prepare(item_id, choice)
    try:
        with locked_for(Item, item_id, durable=True):
            asked, item, chosen = _find(item_id, choice, orders, agent)
            if chosen == "later":
                return _put_off(item, actor, note)
            these, effect = _describe(item, chosen, orders, agent)
            effect.bind(shown)
            said = asked.effects.get(chosen)
            if shown is None and said and not said.refused:
                (_describe(item, chosen)[1] if orders or agent else effect).bind(said.extent)
            note_for = note_for or scope.usual_note_for(item, ticked=bool(orders))
            lasting = not orders if chosen == "reply" else note_for == NoteFor.STEP
            decision = transitions.decide(
                item.job, chosen, actor, note, item, effect=effect.report, lasting=lasting
            )
            if picked:
                picking.apply(item, decision, picked)
            else:
                decisions.apply(item, these, decision, find_agent(item.job, agent, these))
            advance(item.job, whole=chosen != "accept")
            return decision
    except Grown as error:
        advance(item.job)  # a price can move with no event that would have brought the item up to date
        asked.refresh_from_db()
        if shown is None and asked.state == Item.State.WITHDRAWN:
            raise Outdated(asked) from error
        raise


def preview(
    item_id: int, choice: str, orders: Sequence[str] = (), agent: str | None = None
) -> tuple[str, Effect]:
    """Returns the answer that `choice` stands for, and what it would do now."""
    _, item, chosen = _find(item_id, choice, orders, agent)
    return chosen, LATER if chosen == "later" else _describe(item, chosen, orders, agent)[1]


def _describe(
    item: Item, answer: str, only: Sequence[str] = (), agent: str | None = None
) -> tuple[list[Order], Effect]:
    orders = (scope.outlines_of if answer == "accept" else scope.orders_of)(item, list(dict.fromkeys(only)))
    if other := find_agent(item.job, agent, orders):
        return orders, describe_retry_with(item, other, orders, Forecast(item.job), ticked=bool(only))
    return orders, describe(item, answer, orders, Forecast(item.job), ticked=bool(only))


def _find(item_id: int, choice: str, orders: Sequence[str], agent: str | None) -> tuple[Item, Item, str]:
    """Returns the item that was asked, the one that asks the same now, and what `choice` stands for."""
    asked = Item.objects.select_related("job", "wave").filter(pk=item_id).first()
    if asked is None:
        raise NotFound(f"There is no item {item_id}.")
    item = asked.renewed()
    if item.state not in Item.PENDING:
        raise Outdated(item, asked)
    chosen = item.recommendation if choice == "yes" else choice
    if chosen not in ("later", *item.answers):
        options = ", ".join(["yes", "later", *item.answers])
        raise BadInput(f"{chosen!r} does not answer this {item.kind} item. Its answers are: {options}.")
    if orders and not scope.takes_orders(item, chosen):
        raise BadInput(f"The answer {chosen} is for the whole item, so it takes no orders.")
    if agent and not scope.takes_agent(item, chosen):
        raise BadInput("An agent can be named only to retry the orders of a failure or an outage.")
    if strangers := sorted(set(orders) - set(item.orders)):
        raise BadInput(f"Item {item.pk} is not about {some(strangers)}.")
    if chosen == "raise":
        item.facts = item.facts | {"raise": asked.facts["raise"]}  # by the sum that was read
    return asked, item, chosen


def _put_off(item: Item, actor: str, note: str) -> Decision:
    item.state = Item.State.LATER
    item.save(update_fields=["state"])
    decision = transitions.decide(item.job, "later", actor, note, item, effect=LATER.report)
    if item.kind == Item.Kind.QUESTION:  # another may be waiting for its place
        advance(item.job, whole=False)
    return decision


def report(decision: Decision) -> str:
    """Says what a decision did, who gets its note, and if a pause holds what it would start."""
    held = decision.job.paused and not decision.job.cancelled and decision.answer not in ("later", "fine")
    return _with_note(decision) + " The job stays paused." * held


def _with_note(decision: Decision) -> str:
    if not decision.note or decision.answer == "reply":
        return decision.effect
    if decision.answer == "later":
        return f"{decision.effect} Your note is kept with it, and no agent gets it yet."
    readers = decision.orders.unfinished().count()
    told = (
        f"goes to {counted(readers, 'order')}"
        if readers
        else "is on record, and no order is waiting to read it"
    )
    return f"{decision.effect} Your note {told}{', and stays with the step' * decision.lasting}."


def clean_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise BadInput(f"A note holds at most {LONGEST_NOTE:,} characters, and this one has {len(note):,}.")
    return storable(note.replace("\r\n", "\n")).strip()
