"""An order as a plan gives it, and the digest that fixes it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coordination.plans.expanding.checks import guarded_by
from coordination.plans.paths import Listing
from coordination.plans.spec import AgentSpec, Plan, StepSpec
from coordination.rules.cells import escape
from coordination.rules.files import canonical, digest

Check = dict[str, Any]  # filled in for one order

PART_LENGTH = 12
ENCODER = json.JSONEncoder(sort_keys=True, check_circular=False)  # json.dumps would build one per call


class StepRules:
    """What a step's orders are judged by, under one plan and snapshot: their digests' part `checks`."""

    def __init__(self, plan: Plan, spec: StepSpec, snapshot: Listing) -> None:
        self.snapshot = snapshot
        self.review = spec.review and [role(plan.agents[spec.review.agent]), spec.review.ask]
        scorer = [{"run": spec.improve.score}] if spec.improve else []
        self.guarded = guarded_by([*(check.dump() for check in spec.checks), *scorer], snapshot.tree)
        self.improve = spec.improve and spec.improve.dump()
        terms = [spec.allow_unchanged, spec.confirm, self._contents(self.guarded), spec.context, self.improve]
        self._digest = digest(canonical([self.review, *terms]))

        # What shapes the work, and does not only judge it. Under other such terms, an output is no use.
        whole_steps = sorted({need for need in spec.needs if "/" not in need})
        scored_by = self._contents(guarded_by(scorer, snapshot.tree))
        self.work = [spec.allow_unchanged, spec.confirm, spec.context, self.improve, scored_by, whole_steps]

    def part(self, checks: Sequence[Check]) -> list[object]:
        """Returns what the digest's part covers, for an order with these checks."""
        return [self._digest, checks, *(self._input(check) for check in checks if "input" in check)]

    def files_of(self, check: Check) -> object:
        """Returns the contents of the files that the check names. With others, it is another check."""
        schema_or_script = guarded_by([check], self.snapshot.tree) if self.guarded else []
        return self._contents(schema_or_script), "input" in check and self._input(check)

    def _input(self, check: Check) -> str | None:
        return self.snapshot.contents(check["input"])

    def _contents(self, paths: Sequence[str]) -> dict[str, str | None]:
        return {pattern: self.snapshot.contents(pattern) for pattern in map(escape, paths)}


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
    rules: StepRules = field(compare=False, repr=False)


def role(agent: AgentSpec) -> object:
    """Returns what an order's digest covers of an agent: not its name, its address or its limits."""
    tools = None if agent.tools is None else sorted(set(agent.tools))
    forms = [sorted(set(agent.as_text))] if agent.as_text else []
    settings = agent.settings and agent.settings.model_dump(exclude_none=True, exclude={"max_tokens"})
    where_set = [*forms, *filter(None, [settings])]
    return [agent.command, agent.preset, agent.model, agent.instructions, tools, *where_set]


def short_digest(part: object) -> str:
    """Returns one part's digest, as an order's `parts` hold it."""
    return digest(ENCODER.encode(part).encode())[:PART_LENGTH]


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
