from decimal import Decimal
from enum import StrEnum
from typing import Any

from django.db.models import Index, Q

DIGEST: dict[str, Any] = {"max_length": 64}
DOLLARS: dict[str, Any] = {"max_digits": 15, "decimal_places": 6}
SPARSE: dict[str, Any] = {"null": True, "blank": True, "db_index": False}  # indexed by `where_set`


def where_set(model: str, field: str) -> Index:
    """For a link that is empty in most of the rows that are being written, which then skip the index."""
    return Index(fields=[field], condition=Q(**{f"{field}__isnull": False}), name=f"{model}_{field}")


def choices(values: type[StrEnum]) -> list[tuple[str, str]]:
    return [(value.value, value.value) for value in values]


def money(amount: float | Decimal) -> Decimal:
    """Sums are exact, so that ten attempts at $0.10 fit a budget of $1.00."""
    return round(Decimal(str(min(amount, 999_999))), 6)
