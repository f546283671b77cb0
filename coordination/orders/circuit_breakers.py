"""Holds work back on faults that are no single order's: a 429, an outage, a broken set-up or step."""

import math
from datetime import datetime, timedelta

from django.utils import timezone

from coordination.db.bulk import save_all
from coordination.db.events import record_event
from coordination.models import Agent, Attempt, Job, Order, Step
from coordination.queries import progress
from coordination.rules import rates
from coordination.rules.outcomes import SETUP_FAILED, THROTTLED, Ending, Outcome
from coordination.rules.status import USES_ATTEMPT, Status

STREAK = 10  # this many orders of a step stuck in a row, for one cause, stop it
LONGEST_BACKOFF = 60  # seconds
LONGEST_RESET = 7 * 24 * 3600
LASTING = timedelta(minutes=5)  # an outage this long goes on the card


def track_agent(attempt: Attempt, ending: Ending, together: int) -> bool:
    """Narrows, pauses or resumes the attempt's agent. Returns whether that changes what the card must show.

    `together` counts the agent's attempts that have just ended, with this one.
    """
    agent, now = attempt.agent, timezone.now()
    if agent is None or agent.broken:
        return False
    before = bool(agent.trouble)
    paused = agent.paused_until is not None and agent.paused_until > now
    if attempt.outcome == Outcome.BROKEN:
        agent.broken, agent.trouble, agent.down_since = True, attempt.reason or attempt.cause, now
        if attempt.cause == SETUP_FAILED:  # the job's other agents would only run it again
            others = attempt.order.job.agents.filter(broken=False)
            others.update(broken=True, trouble=agent.trouble, down_since=now)
    elif attempt.outcome == Outcome.OUTAGE:
        brief = ending.cause == THROTTLED and (ending.retry_after or 0) <= LONGEST_BACKOFF
        if brief and narrow(agent, attempt.started_at, together):
            if ending.retry_after:
                until = now + timedelta(seconds=ending.retry_after)
                agent.paused_until = max(until, agent.paused_until or now)
                save_all([agent], "paused_until")
            return False
        agent.outages += not (paused and agent.outages)  # those that were in flight together count as one
        agent.down_since = agent.down_since or now
        wait = min(ending.retry_after or min(2 ** (agent.outages - 1), LONGEST_BACKOFF), LONGEST_RESET)
        agent.paused_until = max(now + timedelta(seconds=wait), agent.paused_until or now)
        if agent.paused_until - agent.down_since >= LASTING:
            agent.trouble = attempt.reason or attempt.cause
    else:
        if attempt.outcome in USES_ATTEMPT:
            _widen(agent, attempt)
        if agent.outages and not paused and attempt.outcome in USES_ATTEMPT:
            resume_agent(agent)
        return before and not agent.trouble
    agent.save()
    record_event(
        attempt.order.job, "agent.paused", agent=agent.name, until=agent.paused_until, cause=attempt.cause
    )
    return bool(agent.trouble)


def narrow(agent: Agent, sent_at: datetime, ended: int = 0) -> bool:
    """Halves the agent's slots after a 429. Returns False if it ran alone, so that only a pause can help."""
    if agent.narrowed_at and sent_at < agent.narrowed_at:  # those that were in flight together count as one
        return True
    running = Attempt.objects.live().filter(agent=agent).count() + ended
    if (width := min(running, agent.slots or running)) < 2:
        return False
    agent.width, agent.narrowed_at = width // 2, timezone.now()
    save_all([agent], "width", "narrowed_at")
    record_event(agent.job, "agent.narrowed", agent=agent.name, slots=width // 2)
    return True


def _widen(agent: Agent, answered: Attempt) -> None:
    if agent.width and agent.narrowed_at and answered.started_at >= agent.narrowed_at:
        width = rates.widened(agent.width)
        agent.width = width if width < min(answered.job.slots, agent.spec.slots or math.inf) else None
        save_all([agent], "width")


def resume_agent(agent: Agent) -> None:
    agent.down_since = agent.paused_until = None
    agent.outages, agent.trouble, agent.broken = 0, "", False
    agent.save()
    record_event(agent.job, "agent.resumed", agent=agent.name)


def track_failures(order: Order, cause: str) -> None:
    """Counts the step's orders that got stuck in a row for one cause, and stops it at `STREAK`."""
    step = order.step
    was_stopped = step.stopped
    if step.kind not in Step.WORK or step.kind == Step.Kind.TRIAL:  # a trial's failures are its result
        return
    if order.status == Status.STUCK and cause == step.streak_cause:
        step.streak += 1
    elif order.status == Status.STUCK and not was_stopped:
        step.streak, step.streak_cause = 1, cause
    elif order.status == Status.DONE and step.streak and not was_stopped:
        step.streak = 0
    else:
        return
    if step.streak >= STREAK:
        step.stopped_by = max(_stuck_alike(step), STREAK)
    step.save(update_fields=["streak", "streak_cause", "stopped_by"])
    if step.stopped and not was_stopped:
        record_event(order.job, "step.stopped", step=step.name, cause=cause)


def resume_steps(job: Job) -> None:
    """Resumes each stopped step once any order that stopped it has been dealt with."""
    for step in progress.special_steps(job):
        if step.stopped and _stuck_alike(step) < step.stopped_by:
            step.streak = step.stopped_by = 0
            step.save(update_fields=["streak", "stopped_by"])
            record_event(job, "step.resumed", step=step.name)


def _stuck_alike(step: Step) -> int:
    return step.orders.filter(status=Status.STUCK, latest__cause=step.streak_cause).count()
