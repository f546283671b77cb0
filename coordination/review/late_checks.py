"""Has an output that once passed checked again, and takes it back if it fails."""

from collections.abc import Mapping
from typing import Any

from coordination.db.bulk import save_all
from coordination.db.events import WAVECARD, record_event
from coordination.models import Attempt, Job, Order, Step
from coordination.orders import transitions
from coordination.orders.issuing import added_order, added_step
from coordination.rules.outcomes import Outcome, Verdict
from coordination.rules.seals import seal
from coordination.rules.text import storable

REVIEWER = "The reviewer"  # starts the cause of whatever a reviewing agent holds back
AMENDED = "Its checks or its review changed."  # why a round was opened


def issue_check(attempt: Attempt) -> None:
    """Has the workers run the order's checks on an output that passed earlier ones.

    That is a review without an agent, so it needs no budget.
    """
    order = attempt.order
    if not (checks := harmless(order, order.checks)):
        return
    step = added_step(order.step.wave, Step.Kind.REVIEW, subject=f"checks:{order.step.name}")
    step.timeout = order.step.timeout
    step.save(update_fields=["timeout"])
    same = ("position", "task", "variables", "reads", "writes", "guarded", "allow_unchanged")
    added_order(
        step,
        key=f"check:{order.key}",
        checks=checks,
        bases=attempt.bases,
        replay=attempt.output,
        subject=attempt,
        **{name: getattr(order, name) for name in same},
    )


def harmless(order: Order, checks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns the checks that may run without a yes. A `confirm` step's commands could act on the world."""
    return [check for check in checks if not (order.confirm and "run" in check)]


def turn_down(job: Job, verdicts: Mapping[Attempt, Verdict], actor: str = WAVECARD) -> None:
    """Fails outputs under changed checks or a changed review, and gives their orders a new round.

    Each is the draft of that round. The caller advances the job.
    """
    for attempt, verdict in verdicts.items():
        attempt.outcome, attempt.cause = Outcome.FAILED, storable(verdict.cause[:300])
        attempt.reason = storable(verdict.reason)
        facts = {"attempt": attempt.pk, "cause": attempt.cause, "reason_seal": seal([attempt.reason])}
        record_event(job, "attempt.turned-down", attempt.order, actor, **facts)
    save_all(list(verdicts), "outcome", "cause", "reason")
    transitions.reopen(job, [attempt.order for attempt in verdicts], why=AMENDED)
