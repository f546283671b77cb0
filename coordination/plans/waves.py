"""Works out what each step needs, and so its wave."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from coordination.plans.errors import Location, Mistake
from coordination.plans.spec import EachSpec, Plan, StepSpec
from coordination.rules.alternatives import alternative_of, plain_step
from coordination.rules.reach import step_of
from coordination.rules.text import quote, suggest


@dataclass(frozen=True)
class PlannedStep:
    id: str
    wave: int
    position: int  # in the plan, from 0
    needs: list[str]  # whole steps, the sources among them
    parents: list[str]  # those, and the steps of which it needs single orders
    sources: list[str]  # the steps that must be approved before its orders are known
    spec: StepSpec

    @property
    def deferred(self) -> bool:
        return bool(self.sources)

    @property
    def alternative(self) -> str:
        """The alternative of another step that it tries on that one's pilot, or ""."""
        return alternative_of(self.id)


def plan_steps(plan: Plan) -> list[PlannedStep]:
    """Returns the steps in the plan's order, each with its wave and its needs.

    A step that needs single orders of a deferred step takes on its sources, and so is deferred with it.
    """
    positions = {spec.id: position for position, spec in enumerate(plan.steps)}
    links = {spec.id: _links(spec, positions) for spec in plan.steps}
    steps: dict[str, PlannedStep] = {}
    for name in _in_order(links):
        spec = plan.steps[positions[name]]
        partly = [step_of(need) for need in spec.needs if "/" in need]
        sources = [*_sources(spec).values(), *(source for step in partly for source in steps[step].sources)]
        needs = [need for need in spec.needs if "/" not in need] + sources
        wave = 1 + max((steps[parent].wave for parent in links[name]), default=0)
        steps[name] = PlannedStep(
            name, wave, positions[name], _once(needs), list(links[name]), _once(sources), spec
        )
    return [replace(steps[plain_step(spec.id)], id=spec.id, spec=spec) for spec in plan.all_steps]


def _sources(spec: StepSpec) -> dict[str, str]:
    return {name: each.from_ for name, each in spec.each.items() if isinstance(each, EachSpec) and each.from_}


def _links(spec: StepSpec, positions: dict[str, int]) -> dict[str, Location]:
    """Returns the steps that this one names, each with the location where it does."""
    here = ("steps", positions[spec.id])
    links: dict[str, Location] = {}
    for index, need in enumerate(spec.needs):
        links.setdefault(step_of(need), (*here, "needs", index))
    for name, source in _sources(spec).items():
        links.setdefault(source, (*here, "each", name, "from"))
    for name, location in links.items():
        if "{{" in name:
            raise Mistake('A need starts with a step\'s id, as in "translate/{{ page }}".', *location)
        if name not in positions:
            raise Mistake(f"There is no step {quote(name)}.{suggest(name, positions)}", *location)
    return links


def _in_order(links: dict[str, dict[str, Location]]) -> list[str]:
    """Returns the steps' ids, each after those that it needs. Refuses a cycle."""
    try:
        return list(TopologicalSorter(links).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"The steps form a cycle: {' needs '.join(cycle)}."
        raise Mistake(cause, *links[cycle[0]][cycle[1]]) from None


def _once(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
