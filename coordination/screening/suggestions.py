"""Turns a group of flags into a check of the plan."""

from collections.abc import Collection, Mapping
from typing import Any

from coordination.screening.flags import Id
from coordination.screening.measures import Measures
from coordination.screening.signs import SIGNS


def suggest_check(
    kind: str, measures: Mapping[Id, Measures], flagged: Collection[Id]
) -> dict[str, Any] | None:
    """Returns a check that fails the flagged outputs and passes the normal ones, or None."""
    sign = "copy" if kind == "unchanged" else kind
    return {"avoids": [sign]} if sign in SIGNS and flagged else None
