from decimal import Decimal
from enum import StrEnum
from typing import Any

DIGEST: dict[str, Any] = {"max_length": 64}
DOLLARS: dict[str, Any] = {"max_digits": 15, "decimal_places": 6}


def choices(values: type[StrEnum]) -> list[tuple[str, str]]:
    return [(value.value, value.value) for value in values]


def money(amount: float | Decimal) -> Decimal:
    """Sums are exact, so that ten attempts at $0.10 fit a budget of $1.00."""
    return round(Decimal(str(min(amount, 999_999))), 6)
