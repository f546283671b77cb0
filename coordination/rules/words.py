"""Small pieces of the sentences that people and agents read."""

from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(amount: Decimal | float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def some(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def quote(text: str) -> str:
    return repr(text if len(text) <= 120 else text[:120] + "…")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a cause, or nothing."""
    known = {choice[:200].casefold(): choice for choice in islice(choices, 5000)}  # difflib is slow
    close = get_close_matches(word[:200].casefold(), known, n=1)
    return f" Did you mean {quote(known[close[0]])}?" if close else ""


def elided(text: str, most: int, gap: str = "") -> str:
    """Keeps both ends: a tool states its subject first and its conclusion last."""
    if len(text) <= most:
        return text
    head, tail = most // 3, most - most // 3
    return text[:head] + (gap or ("\n…\n" if "\n" in text else " … ")) + text[-tail:]


def trimmed(text: str, most: int) -> str:
    """Stripped and elided, with a line that says how much is missing."""
    text = text.strip()
    return elided(text, most, f"\n[{len(text) - most:,} characters left out]\n")


def storable(text: str) -> str:
    """PostgreSQL and the environment take neither NUL nor a lone surrogate."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
