"""The keys of a plan file. Their docstrings are the descriptions in docs/plan.schema.json."""

from coordination.plans.spec.agents import AgentSpec
from coordination.plans.spec.checks import CheckSpec, LengthRatio, Words
from coordination.plans.spec.each import EachSpec, TableOptions
from coordination.plans.spec.plan import Plan
from coordination.plans.spec.steps import ReviewSpec, StepSpec
from coordination.plans.spec.team import ImproveSpec

__all__ = [
    "AgentSpec",
    "CheckSpec",
    "EachSpec",
    "ImproveSpec",
    "LengthRatio",
    "Plan",
    "ReviewSpec",
    "StepSpec",
    "TableOptions",
    "Words",
]
