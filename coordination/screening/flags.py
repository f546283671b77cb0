"""Screens the outputs of one step."""

from collections.abc import Iterator, Mapping
from statistics import median
from typing import TypeVar

from coordination.rules.text import quote, some
from coordination.screening.kinds import KINDS, Flag
from coordination.screening.measures import Measures

Id = TypeVar("Id")


def screen(measures: Mapping[Id, Measures]) -> dict[Id, list[Flag]]:
    """Returns the flags of the outputs that have any, the cause first."""
    ratios = [m.length / m.source_length for m in measures.values() if m.source_length]
    usual = median(ratios) if len(ratios) > 2 else 0
    order = list(KINDS)
    return {
        key: [min(flags, key=lambda flag: order.index(flag.kind))]
        for key, m in measures.items()
        if (flags := list(_flags(m, usual)))
    }


def _flags(m: Measures, usual: float) -> Iterator[Flag]:
    if m.unread:
        yield Flag("unread-input", f"The agent never managed to read {some(m.unread)}.", 90)
    for sign, words in m.signs.items():
        yield Flag("unchanged" if sign == "copy" else sign, f"It says {quote(words)}.", 80)
    if m.source_length and (ratio := m.length / m.source_length) < usual * 0.6:
        yield Flag("too-short", f"It is {ratio:.0%} as long as its input; most are about {usual:.0%}.", 60)
