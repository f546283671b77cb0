"""Small pieces of the sentences that people and agents read."""

from collections.abc import Sequence
from decimal import Decimal


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(amount: Decimal | float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def trimmed(text: str, most: int) -> str:
    """Keeps both ends: a tool states its subject first and its conclusion last."""
    text = text.strip()
    if len(text) <= most:
        return text
    head, tail = most // 3, most - most // 3
    return f"{text[:head]}\n[{len(text) - most:,} characters left out]\n{text[-tail:]}"


def storable(text: str) -> str:
    """PostgreSQL and the environment take neither NUL nor a lone surrogate."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
