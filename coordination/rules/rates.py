"""Spreads an agent's requests evenly over time, so that they keep within its limits for a minute."""

from datetime import timedelta

MINUTE = timedelta(minutes=1)
# How long before its turn an attempt may start, and a request may book one. Requests look further ahead, so
# that a conversation under way goes before a new one.
START_AHEAD, BOOK_AHEAD = timedelta(seconds=0.5), timedelta(seconds=3)
GROWTH = 0.1  # slots that a narrowed agent regains with each answer, at least


def spacing(tokens: int, requests_per_minute: int | None, tokens_per_minute: int | None) -> timedelta:
    """Returns the time that a request of this size takes up, by the tighter of the two limits."""
    shares = [
        used / limit for used, limit in ((1, requests_per_minute), (tokens, tokens_per_minute)) if limit
    ]
    return MINUTE * max(shares, default=0)


def widened(width: float) -> float:
    """Returns a narrowed agent's slots after one more answer. A round of them adds a tenth, or one slot."""
    return width + max(GROWTH, 1 / int(width))
