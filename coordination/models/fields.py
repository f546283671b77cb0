"""Field options, indexes and lookups that the models share."""

import re
import unicodedata
from decimal import Decimal
from enum import StrEnum
from typing import Any

from django.db.models import CharField, Index, Lookup, Q, TextField
from django.db.models.lookups import IContains, Regex

DIGEST: dict[str, Any] = {"max_length": 64}
DOLLARS: dict[str, Any] = {"max_digits": 15, "decimal_places": 6}
SPARSE: dict[str, Any] = {"null": True, "blank": True, "db_index": False}  # indexed by `where_set`


def where_set(model: str, field: str) -> Index:
    """Returns an index over only the rows in which this foreign key is set.

    It suits a key that is empty in most of the rows that are being written, which then skip the index.
    """
    return Index(fields=[field], condition=Q(**{f"{field}__isnull": False}), name=f"{model}_{field}")


def choices(values: type[StrEnum]) -> list[tuple[str, str]]:
    return [(value.value, value.value) for value in values]


def money(amount: float | Decimal) -> Decimal:
    """Converts dollars to a Decimal that fits a column.

    Sums are then exact, so that ten attempts at $0.10 fit a budget of $1.00.
    """
    return round(Decimal(str(min(amount, 999_999))), 6)


@CharField.register_lookup
@TextField.register_lookup
class Mentions(Lookup):
    """`icontains` for every script. SQLite folds only ASCII, and PostgreSQL only what its locale knows."""

    lookup_name = "mentions"

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        text = unicodedata.normalize("NFC", self.rhs)
        if text.isascii():
            return compiler.compile(IContains(self.lhs, text))
        return compiler.compile(Regex(self.lhs, "".join(map(_in_any_case, text))))


def _in_any_case(letter: str) -> str:
    """Returns a regex that matches a letter in any case, composed or decomposed."""
    final = f"A{letter.upper()}".lower()[1:]  # Greek has another sigma for the end of a word
    forms = {letter, letter.lower(), letter.upper(), letter.casefold(), final}
    forms |= {unicodedata.normalize("NFD", form) for form in forms}  # as macOS spells a file's name
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
