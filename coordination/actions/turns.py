"""Gives a model's requests their turns under its agent's limits. Nothing waits under the lock."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from coordination.db import sql
from coordination.db.bulk import save_all
from coordination.db.locking import locked
from coordination.models import Agent
from coordination.orders import circuit_breakers
from coordination.rules.rates import BOOK_AHEAD


@dataclass(frozen=True)
class Turn:
    at: datetime
    tokens: int  # that it was booked for


def book(agent: Agent, guess: int, *, first: bool) -> Turn | None:
    """Books the agent's next turn, or returns None if that is still far off.

    So an attempt that ends while it waits leaves no long gap behind. The first request of an attempt is taken
    to be like the agent's last ones. Without those, and for any other, `guess` gives its tokens.
    """
    if (seen := _current(agent)) and _is_far_off(seen):  # which needs no lock
        return None
    with locked(agent.job_id):
        if not (current := _current(agent)) or _is_far_off(current):
            return None
        now = timezone.now()
        turn = Turn(max(current.next_request or now, now), (first and current.request_tokens) or guess)
        current.next_request = turn.at + current.spacing(turn.tokens)
        save_all([current], "next_request")
    return turn


def settle(agent: Agent, turn: Turn, tokens: int, *, first: bool) -> None:
    """Corrects a turn by the tokens that its request really took."""
    with locked(agent.job_id):
        if (current := _current(agent)) and current.next_request:
            current.next_request += current.spacing(tokens) - current.spacing(turn.tokens)
            if first:
                current.request_tokens = (tokens + (current.request_tokens or tokens)) // 2
            save_all([current], "next_request", "request_tokens")


def give_back(agent: Agent, turn: Turn) -> None:
    """Frees a turn whose request was never sent, unless a later one has been booked."""
    with locked(agent.job_id):
        if (current := _current(agent)) and current.next_request == turn.at + current.spacing(turn.tokens):
            current.next_start = current.next_request = turn.at
            save_all([current], "next_start", "next_request")


def narrow(agent: Agent, sent_at: datetime) -> None:
    """Narrows the agent after a 429 that a running attempt will wait out."""
    with locked(agent.job_id):
        if current := _current(agent):
            circuit_breakers.narrow(current, sent_at)


def _current(agent: Agent) -> Agent | None:
    """Reads the agent again, since its limits may have changed. Its job may have been deleted."""
    return sql.by_id(Agent, [agent.pk]).get(agent.pk)


def _is_far_off(agent: Agent) -> bool:
    return agent.next_request is not None and agent.next_request > timezone.now() + BOOK_AHEAD
