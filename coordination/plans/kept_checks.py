"""Adds the checks that people have kept on a job to its plan, as if they stood in the plan's file."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from coordination.errors import BadInput
from coordination.plans.errors import BadLine
from coordination.plans.formats.documents import parse
from coordination.plans.reading import explain
from coordination.plans.spec import CheckSpec, Plan, ReviewSpec, StepSpec
from coordination.rules.briefs import describe
from coordination.rules.files import canonical, digest
from coordination.rules.text import quote, suggest

LONGEST = 20_000  # characters
EXAMPLE = '{"absent": ["As an AI"]} or {"review": {"ask": "Is anything left untranslated?"}}'


@dataclass(frozen=True)
class KeptCheck:
    step: str
    check: dict[str, Any]  # an entry of `checks`, or {"review": {"agent": ..., "ask": ...}}

    @property
    def id(self) -> str:
        return digest(canonical([self.step, self.check]))[:8]

    @property
    def review(self) -> dict[str, str] | None:
        return self.check.get("review")

    @property
    def is_command(self) -> bool:
        return "run" in self.check

    def __str__(self) -> str:
        if self.review:
            return f"The agent {self.review['agent']} reads each output, and asks: {self.review['ask']}"
        return describe(self.check)

    def is_in(self, plan: Plan) -> bool:
        return any(step.id == self.step and not _add(step.dump(), self) for step in plan.steps)

    def report(self, plan: Plan) -> dict[str, Any]:
        return {
            "id": self.id,
            "step": self.step,
            "check": self.check,
            "text": str(self),
            "line": self.line(plan),
        }

    def line(self, plan: Plan) -> str:
        """Returns the YAML to put under the step's `checks` or, for a question, in place of its `review`."""
        if not self.review:
            return f"- {_flow(self.check)}" if len(self.check) > 1 else f"- {_flow(self.check)[1:-1]}"
        review = next(step.review for step in with_kept(plan, [self])[0].steps if step.id == self.step)
        return f"review: {_flow(review.dump() if review else {})}"


def read_check(plan: Plan, step_id: str, text: str) -> KeptCheck:
    """Reads one check, or one question for a reviewer, from JSON or YAML. Raises BadInput."""
    steps = {step.id: step for step in plan.steps}
    if step_id not in steps:
        raise BadInput(f"The plan has no step {quote(step_id)}.{suggest(step_id, steps)}")
    if len(text) > LONGEST:
        raise BadInput(f"A check has at most {LONGEST:,} characters.")
    try:
        is_json = text.lstrip().startswith('{"')
        # Read as an entry of `checks`, where a schema's numbers, booleans and nulls keep their types.
        data = parse(text, is_json=is_json).data(("checks", 0)) if text.strip() else None
        if not isinstance(data, dict):
            raise BadInput(f"Give one check, such as {EXAMPLE}.")
        if data.keys() == {"review"}:
            return KeptCheck(step_id, {"review": _question(plan, steps[step_id], data["review"]).dump()})
        return KeptCheck(step_id, CheckSpec.model_validate(data).dump())
    except BadLine as error:
        raise BadInput(f"The check cannot be read. {error}") from None
    except ValidationError as error:
        raise BadInput(explain(error.errors()[0])[1]) from None


def _question(plan: Plan, step: StepSpec, given: object) -> ReviewSpec:
    """Returns the question with its reader: the step's reviewer, or the sample's, or the step's own agent."""
    usual = step.review.agent if step.review else plan.sample.reviewer or step.agent
    fields = given if isinstance(given, dict) else {"ask": given}
    if not (step.review or plan.sample.reviewer or "agent" in fields) and (
        step.confirm or plan.agents[step.agent or ""].command  # it does one thing, whatever it is asked
    ):
        raise BadInput("Name the agent that is to read the outputs, in `agent`.")
    review = ReviewSpec.model_validate({"agent": usual} | fields)
    if not review.ask.strip():
        raise BadInput("Say in `ask` what the reviewer should look for.")
    if review.agent not in plan.agents:
        raise BadInput(f"The plan has no agent {quote(review.agent)}.{suggest(review.agent, plan.agents)}")
    if step.review and review.agent != usual:
        raise BadInput(f"A step has one reviewer, and that of {step.id} is {usual}.")
    return ReviewSpec(agent=review.agent, ask=review.ask.strip())


def with_kept(plan: Plan, kept: Iterable[KeptCheck]) -> tuple[Plan, list[KeptCheck]]:
    """Returns the plan with these checks, and those that it lacked. One whose step has gone is left out.

    A step has one reviewer, so a question is returned with that one as its agent.
    """
    data, added = plan.dump(), []
    steps = {step["id"]: step for step in data["steps"]}
    for each in kept:
        if each.step in steps and _add(steps[each.step], each):
            reader = each.review and {"agent": steps[each.step]["review"]["agent"]}
            added.append(KeptCheck(each.step, {"review": each.check["review"] | reader}) if reader else each)
    try:
        return Plan.model_validate(data) if added else plan, added
    except ValidationError as error:
        raise BadInput(explain(error.errors()[0])[1]) from None


def _add(step: dict[str, Any], kept: KeptCheck) -> bool:
    """Adds the check to the step unless it is there, and returns whether it did."""
    if not kept.review:
        if lacking := kept.check not in step["checks"]:
            step["checks"].append(kept.check)
        return lacking
    review = step.setdefault("review", {"agent": kept.review["agent"], "ask": ""})
    if lacking := " ".join(kept.review["ask"].split()) not in " ".join(review["ask"].split()):
        review["ask"] = f"{review['ask']}\n{kept.review['ask']}".strip()
    return lacking


def _flow(mapping: dict[str, Any]) -> str:
    entries = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in mapping.items())
    return "{" + ", ".join(entries) + "}"
