"""Finds a step by the name that a person gave, and the steps that try its alternatives."""

from collections.abc import Sequence

from coordination.errors import NotFound
from coordination.models import Job, Step
from coordination.rules.alternatives import plain_step
from coordination.rules.text import quote, storable, suggest


def find_step(job: Job, name: str, kinds: Sequence[str] = (Step.Kind.PLAN,)) -> Step:
    steps = job.steps.filter(kind__in=kinds, current=True).select_related("wave")
    if step := steps.filter(name=storable(name)).first():
        return step
    raise NotFound(f"{job} has no step {quote(name)}.{suggest(name, steps.values_list('name', flat=True))}")


def trials_of(step: Step, *, current: bool = True) -> list[Step]:
    """Returns the steps that try this one's alternatives or, without `current`, ever have."""
    trials = step.job.steps.filter(kind=Step.Kind.TRIAL).select_related("wave").order_by("position")
    return [each for each in trials if plain_step(each.name) == step.name and (each.current or not current)]
