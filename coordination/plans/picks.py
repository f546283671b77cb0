"""Puts the alternatives that people have picked into a plan, as if they stood in the plan's file."""

from collections.abc import Iterable
from dataclasses import dataclass

from coordination.plans.spec import Plan


@dataclass(frozen=True)
class Pick:
    step: str
    alternative: str
    among: list[str]  # the names of all that were compared


def with_picks(plan: Plan, picks: Iterable[Pick]) -> tuple[Plan, list[Pick]]:
    """Returns the plan with these picks, and those that hold.

    A pick lapses once its alternative has gone, or the step has one that it was not compared with.
    """
    steps, holding = {step.id: step for step in plan.steps}, []
    for pick in picks:
        alternatives = steps[pick.step].alternatives() if pick.step in steps else {}
        if pick.alternative in alternatives and set(alternatives) <= set(pick.among):
            steps[pick.step] = alternatives[pick.alternative]
            holding.append(pick)
    if not holding:
        return plan, []
    return Plan.model_validate(plan.dump() | {"steps": [step.dump() for step in steps.values()]}), holding
