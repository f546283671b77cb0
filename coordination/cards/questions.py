"""Puts equal questions to a person only once."""

from coordination.models import Attempt, Item
from coordination.orders import transitions
from coordination.rules.files import digest


def topic(question: str) -> str:
    """Returns a key that equal questions share, whatever their case, spacing and final mark."""
    return digest(" ".join(question.casefold().split()).rstrip("?.! ").encode())


def answer_again(attempt: Attempt) -> bool:
    """Passes on an answer that was given before this order asked, and returns whether it did.

    An order that has that answer already asks anew.
    """
    order = attempt.order
    asked = {"item__kind": Item.Kind.QUESTION, "item__topic": topic(attempt.reason)}
    decision = order.job.decisions.filter(answer="reply", lasting=True, **asked).last()
    if not decision or order.subject_id or order.decisions.filter(pk=decision.pk).exists():
        return False
    transitions.reopen(order.job, [order], decision)
    order.refresh_from_db(fields=["round", "dropped_by", "confirmed"])
    return True
