"""Finds a step by the name that a person gave."""

from collections.abc import Sequence

from coordination.errors import NotFound
from coordination.models import Job, Step
from coordination.rules.text import quote, storable, suggest


def find_step(job: Job, name: str, kinds: Sequence[str] = (Step.Kind.PLAN,)) -> Step:
    steps = job.steps.filter(kind__in=kinds, current=True).select_related("wave")
    if step := steps.filter(name=storable(name)).first():
        return step
    raise NotFound(f"{job} has no step {quote(name)}.{suggest(name, steps.values_list('name', flat=True))}")
