"""Reads one output, and keeps the little that screening needs."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

from coordination.rules.text import storable
from coordination.screening.cases import Case
from coordination.screening.fields import Value, fields_of
from coordination.screening.signs import SIGNS

VERSION = 1  # Raise it when `measure` changes, so that stored measures are made again.
MOST_FIELDS = 100
LONGEST_VALUE = 1000


@dataclass(frozen=True)
class Measures:
    """Store `dump()` as JSON, and read it with `load`. Only `fields` is meant for other modules."""

    fields: dict[str, Value] = field(default_factory=dict)
    """The first fields, with long texts cut. `fields.fields_of` gives them whole."""
    length: int = 0
    source_length: int = 0
    signs: dict[str, str] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    def dump(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        """Reads what `dump` gave under this `VERSION`."""
        return cls(**stored)


def measure(case: Case) -> Measures:
    fields = islice(fields_of(case.outputs).items(), MOST_FIELDS)
    return Measures(
        fields={name: _cut(value) for name, value in fields},
        length=len(case.output),
        source_length=len(case.source),
        signs={n: storable(found) for n, sign in SIGNS.items() if (found := sign(case.source, case.output))},
        unread=list(case.unread),
    )


def _cut(value: Value) -> Value:
    return value[:LONGEST_VALUE] + "…" if isinstance(value, str) and len(value) > LONGEST_VALUE else value
