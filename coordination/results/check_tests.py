"""Builds the JSON for the test of a step's checks."""

from dataclasses import asdict
from typing import Any

from coordination.models import Item
from coordination.queries.check_tests import steps_of
from coordination.review.check_tests import Result, result_of


def report(result: Result, *, named: bool = False) -> dict[str, Any]:
    return {
        "step": result.step.name,
        "text": result.sentence(named=named),
        "damage": [{"kind": f.damage, "stopped_by": f.stopped_by or None} for f in result.findings],
        "untried": result.untried,
        "offers": list(map(asdict, result.offers)),
    }


def of_item(item: Item) -> list[dict[str, Any]]:
    """Returns the tests that have been made of the steps whose pilot or first batch the item asks about."""
    steps = steps_of(item)
    return [report(result, named=len(steps) > 1) for result in map(result_of, steps) if result]
