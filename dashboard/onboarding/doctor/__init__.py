"""Finds out what works on this machine. Nothing here calls a model, shows a key or changes the home."""

from coordination.plans.reading import PlanFile
from dashboard.onboarding.doctor.agents import examine_agent, examine_agents, examine_keys
from dashboard.onboarding.doctor.findings import Finding, State
from dashboard.onboarding.doctor.plans import examine_plan
from dashboard.onboarding.doctor.system import examine_system

__all__ = ["State", "examine", "examine_agent"]


def examine(file: PlanFile | None) -> list[Finding]:
    return [*examine_system(), *examine_agents(), *examine_keys(), *(examine_plan(file) if file else ())]
