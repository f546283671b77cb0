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
