"""Builds the endings that the kinds of agent have in common."""

from coordination.rules.outcomes import Ending, Outcome
from workers.agents.base import Assignment

TAIL = 2000  # characters of the log that a reason carries


def exited(assignment: Assignment, code: int) -> Ending:
    cause = f"Killed by signal {-code}" if code < 0 else f"Exited with code {code}"
    tail = assignment.log.tail(TAIL).strip()
    return Ending(Outcome.FAILED, f"{cause}. The log ends:\n{tail}" if tail else f"{cause}.", cause)


def broken(cause: str, fix: str) -> Ending:
    return Ending(Outcome.BROKEN, f"{cause}. {fix}", cause)


def over_limit(assignment: Assignment) -> Ending | None:
    """Returns a failure if the attempt has passed its `max_cost` or `max_tokens`."""
    spec, usage = assignment.spec, assignment.usage
    tokens = usage.input_tokens + usage.output_tokens
    # Rounded, since three times $0.10 is a little more than $0.30 in floating point.
    if spec.max_cost is not None and round(usage.dollars or 0, 9) > spec.max_cost:
        reason = f"The attempt spent ${usage.dollars:g}, and the agent's max_cost is ${spec.max_cost:g}."
        return Ending(Outcome.FAILED, reason, "Passed max_cost")
    if spec.max_tokens is not None and tokens > spec.max_tokens:
        reason = f"The attempt used {tokens:,} tokens, and the agent's max_tokens is {spec.max_tokens:,}."
        return Ending(Outcome.FAILED, reason, "Passed max_tokens")
    return None


def refusal(status: int | None, message: str, sign_in: str, retry_after: float | None = None) -> Ending:
    """Returns the ending for a provider's HTTP status. No status means that it gave no answer."""
    if status is None:
        outcome, cause, fix = Outcome.OUTAGE, "The provider could not be reached", ""
    elif status in (408, 429) or status >= 500:
        outcome, cause, fix = Outcome.OUTAGE, f"The provider answered {status}", ""
    elif status in (401, 403):
        outcome, cause, fix = Outcome.BROKEN, f"The provider refused the key or login ({status})", sign_in
    elif status == 402:
        outcome, cause, fix = Outcome.BROKEN, "The account has no credit left", "Add credit at the provider."
    elif status == 404:
        fix = "Correct the agent's model or base_url in the plan."
        outcome, cause = Outcome.BROKEN, "The provider does not know the model (404)"
    else:
        outcome, cause, fix = Outcome.FAILED, f"The provider rejected the request ({status})", ""
    return Ending(outcome, f"{cause}. {fix}".strip() + f"\n{message[:TAIL]}", cause, retry_after)
