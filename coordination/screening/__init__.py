"""Flags: finds the outputs that look wrong, with no model and no database.

`measure` reads one output once. `screen` compares the measures of a step, and never sees a text.
"""

from coordination.screening.cases import Case
from coordination.screening.flags import screen
from coordination.screening.kinds import KINDS, Flag, Kind
from coordination.screening.measures import VERSION, Measures, measure
from coordination.screening.suggestions import CHECKABLE, suggest_check

__all__ = [
    "CHECKABLE",
    "KINDS",
    "VERSION",
    "Case",
    "Flag",
    "Kind",
    "Measures",
    "measure",
    "screen",
    "suggest_check",
]
