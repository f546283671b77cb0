"""An order as a plan gives it, and the digest that fixes it."""

import json
from dataclasses import dataclass
from typing import Any

from coordination.plans.spec import AgentSpec, Plan, StepSpec
from coordination.rules.files import canonical, digest

PART_LENGTH = 12
ENCODER = json.JSONEncoder(sort_keys=True, check_circular=False)  # json.dumps would build one per call


@dataclass(frozen=True, slots=True)
class PlannedOrder:
    id: str
    step: str
    wave: int
    task: str
    variables: dict[str, Any]
    needs: list[str]  # single orders: the step holds the needs on whole steps
    reads: list[str]
    writes: list[str]
    checks: list[dict[str, Any]]
    guarded: list[str]
    pilot: bool
    digest: str
    parts: dict[str, str]
    rules: list[object]  # what its `checks` part covers of its step, apart from the review

    def parts_with(self, review: object) -> dict[str, str]:
        """Returns the parts that it would have with other `review_terms`."""
        return self.parts | Digester().digest_parts(checks=[rules_digest(review, self.rules), self.checks])[1]


def role(agent: AgentSpec) -> object:
    """Returns what an order's digest covers of an agent: not its name, and not its settings."""
    tools = None if agent.tools is None else sorted(set(agent.tools))
    return [agent.command, agent.preset, agent.model, agent.instructions, tools]


def review_terms(plan: Plan, step: StepSpec) -> object:
    """Returns what an order's digest covers of its step's review, or None if it has none."""
    return step.review and [role(plan.agents[step.review.agent]), step.review.ask]


def rules_digest(review: object, rules: list[object]) -> str:
    return digest(canonical([review, *rules]))


class Digester:
    """Makes digests. Most parts are the same from one order of a step to the next, and are hashed once."""

    def __init__(self) -> None:
        self.size = 0  # of all the orders' text so far
        self._last: dict[str, tuple[object, str, int]] = {}

    def digest_parts(self, **parts: object) -> tuple[str, dict[str, str]]:
        """Returns an order's digest, and a short one of each part."""
        whole, short = "", {}
        for name, value in parts.items():
            last = self._last.get(name)
            if last is None or last[0] != value:
                text = ENCODER.encode(value).encode()
                last = self._last[name] = (value, digest(text), len(text))
            whole += last[1]
            short[name] = last[1][:PART_LENGTH]
            self.size += last[2]
        return digest(whole.encode()), short
