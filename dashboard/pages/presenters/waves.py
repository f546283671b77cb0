"""Previews the waves of a plan that has not been started, with their first briefs."""

from dataclasses import dataclass
from itertools import groupby

from coordination.actions.prepare_plan import Submission
from coordination.rules.text import trimmed


@dataclass(frozen=True)
class StepPreview:
    name: str
    agent: str
    runs: str
    orders: int | None  # None: known only once an earlier step is approved
    pilot: int
    briefs: list[tuple[str, str]]


def waves(submission: Submission) -> list[tuple[int, list[StepPreview]]]:
    steps = sorted(submission.expansion.steps, key=lambda step: (step.wave, step.position))
    previews = {}
    for step in steps:
        planned = [order for order in submission.expansion.orders if order.step == step.id]
        agent = submission.file.plan.agents[step.spec.agent or ""]
        previews[step.id] = StepPreview(
            step.id,
            ", then ".join(step.spec.agents),
            agent.command or agent.preset or agent.model or "",
            None if step.deferred else len(planned),
            sum(order.pilot for order in planned),
            [(order.id, trimmed(submission.brief(order), 8000)) for order in planned[:3]],
        )
    return [(wave, [previews[s.id] for s in these]) for wave, these in groupby(steps, lambda step: step.wave)]
