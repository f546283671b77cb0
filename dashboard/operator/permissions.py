"""Says which submits stay with the person: those that would answer a card, or raise a budget."""

from coordination.actions.plan_diff import PlanDiff
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.models.fields import money
from coordination.plans.spec import Plan
from coordination.queries import progress
from coordination.rules.text import dollars

ASK = "Only the person can do that. Show them the change, and ask them to run `wavecard submit` on the plan."


def enforce(changes: PlanDiff, most: float) -> None:
    """Raises Refused if an agent may not make this submit."""
    if why := objection(changes, most):
        raise Refused(f"Nothing was changed. {why}\n{changes}")


def objection(changes: PlanDiff, most: float) -> str:
    """Returns why an agent may not make this submit, or "". `most` is the largest budget of a new job."""
    job, plan, budget = changes.limits.job, changes.limits.plan, changes.limits.budget
    if job and job.cancelled:
        return f"{job} was cancelled. Give the plan another `name`."
    if budget is None and not job:
        return f"The plan needs a `budget` in US dollars, of at most {dollars(most)}."
    if budget is not None and not job and budget > money(most):
        return (
            f"A budget over {dollars(most)} is for the person to give. Ask for less: "
            "when it runs out, a card asks them whether to raise it."
        )
    if plan.approve != "ask" and not (job and store.plan(job).approve == plan.approve):
        return "Leave out `approve`: the person answers the cards."
    if not job:
        return ""
    if budget is None or (job.budget is not None and budget > job.budget):
        return f"This would raise the budget of {job}, or run it without one. {ASK}"
    if _decides(job, plan):
        return f"A changed plan could settle what a card of {job} asks, or would ask. {ASK}"
    if changes.needs_consent or changes.dropped:
        return f"This would replace work that was paid for. {ASK}"
    return ""


def _decides(job: Job, plan: Plan) -> bool:
    """Returns whether a card waits, or the plan changes while the job is approved by it."""
    return progress.has_items(job) or (plan.approve != "ask" and plan != store.plan(job))
