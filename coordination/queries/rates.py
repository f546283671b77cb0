"""Says which of its agents' limits for a minute hold a job back."""

from django.utils import timezone

from coordination.models import Agent, Job
from coordination.queries import occupancy, progress
from coordination.rules.text import counted


def holding_back(job: Job) -> dict[Agent, str]:
    """Returns the agents whose work waits for its turn, each with its limit, as "60 requests a minute"."""
    now = timezone.now()
    booked = [
        agent
        for agent in progress.agents_of(job)
        if max(agent.next_start or now, agent.next_request or now) > now
    ]
    if not booked or job.paused or job.cancelled:
        return {}
    taken = occupancy.by_job()[job.pk]
    could_start = {route.agent for route in progress.ready_routes(job.pk) if taken.has_slot(route)}
    return {
        agent: _tighter_limit(agent)
        for agent in booked
        if agent in could_start or (agent.next_request or now) > now + agent.spacing()
    }


def _tighter_limit(agent: Agent) -> str:
    spec = agent.spec
    if spec.requests_per_minute and agent.spacing() == agent.spacing(0):
        return f"{counted(spec.requests_per_minute, 'request')} a minute"
    return f"{counted(spec.tokens_per_minute or 0, 'token')} a minute"
