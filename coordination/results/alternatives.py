"""Reports the alternatives of a compare item, for the card, the command line and the API."""

import math
from collections.abc import Sequence
from typing import Any

from coordination.models import Item
from coordination.queries import comparisons
from coordination.queries.comparisons import Trial
from coordination.rules.text import counted

Report = dict[str, Any]


def of_item(item: Item) -> list[Report]:
    return [_report(trial, item) for trial in comparisons.of_item(item) if trial.answer in item.answers]


def _report(trial: Trial, item: Item) -> Report:
    extent, time = item.effects[trial.answer].extent, trial.time
    return {
        "name": trial.name,
        "answer": trial.answer,
        "recommended": trial.answer == item.recommendation,
        "agents": trial.spec.agents,
        "task": trial.spec.task,
        "orders": [order.key for order in trial.orders],
        "passed": len(trial.passed),
        "passed_at_once": trial.at_once,
        "flagged": trial.flagged,
        "unscreened": trial.unscreened,
        "seconds": None if time is None else round(time.total_seconds(), 3),
        "rest_cost": None if math.isinf(extent.cost) else extent.cost,
        "redoes": extent.undoes,
    }


def caution(alternatives: Sequence[Report]) -> str:
    """Returns a sentence if flags speak against the recommendation, which rests on checks and cost alone."""

    def clean(each: Report) -> int:
        return int(each["passed"] - each["flagged"] - each["unscreened"])

    if not (first := next((each for each in alternatives if each["recommended"] and each["flagged"]), None)):
        return ""
    if clean(other := max(alternatives, key=clean)) <= first["passed"] - first["flagged"]:
        return ""
    flagged = counted(first["flagged"], "flagged output")
    return f"But {first['name']} has {flagged}, and more passed without a flag under {other['name']}."
