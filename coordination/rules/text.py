"""Small pieces of the sentences that people and agents read."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 order" or "1,200 orders"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(amount: Decimal | float | None) -> str:
    """Formats a sum to the cent or, below ten cents, to two digits: $1.25, $0.012, $0.00004."""
    if amount is None:
        return "unknown"
    rounded = Decimal(f"{float(amount):.2g}")
    return f"${rounded:f}" if 0 < rounded < 1 and rounded != round(rounded, 2) else f"${amount:,.2f}"


def exact(number: float) -> str:
    """Formats a number with every digit, so that two scores look equal only if they are."""
    return repr(float(number)).removesuffix(".0")


def some(names: Iterable[object], most: int = 5) -> str:
    """Joins the first few names with commas, and says how many more there are."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def listed(ids: Sequence[str]) -> str:
    """Returns a few orders' ids in brackets, to follow their count."""
    more = f" and {len(ids) - 3:,} more" if len(ids) > 3 else ""
    return f" ({', '.join(elided(key, 60) for key in ids[:3])}{more})" if ids else ""


def named_in(text: str, paths: Iterable[str]) -> list[str]:
    """Returns the paths that a failure's text names. `1.txt` is not named by `11.txt`."""
    return [
        path for path in paths if path in text and re.search(rf"(?<![\w-]){re.escape(path)}(?![\w-])", text)
    ]


def quote(text: str) -> str:
    return repr(text if len(text) <= 120 else text[:120] + "…")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a "Did you mean" sentence to append to a cause, or "" if no choice is close."""
    known = {choice[:200].casefold(): choice for choice in islice(choices, 5000)}  # difflib is slow
    close = get_close_matches(word[:200].casefold(), known, n=1)
    return f" Did you mean {quote(known[close[0]])}?" if close else ""


def elided(text: str, most: int, gap: str = "") -> str:
    """Shortens a text by cutting out its middle: a tool states its subject first and its conclusion last."""
    if len(text) <= most:
        return text
    head, tail = most // 3, most - most // 3
    return text[:head] + (gap or ("\n…\n" if "\n" in text else " … ")) + text[-tail:]


def trimmed(text: str, most: int) -> str:
    """Strips and elides a text, with a line that says how much is missing."""
    text = text.strip()
    return elided(text, most, f"\n[{len(text) - most:,} characters left out]\n")


def with_lf(text: str) -> str:
    """Returns a text with every line end as LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str) -> str:
    """Replaces NUL and lone surrogates, which neither PostgreSQL nor the environment takes."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
