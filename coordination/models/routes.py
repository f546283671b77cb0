"""A step together with one of its agents: the unit that limits, outages and queues apply to."""

from dataclasses import dataclass
from decimal import Decimal

from coordination.models.fields import money
from coordination.models.jobs import Agent, Job, Step


@dataclass(frozen=True)
class Route:
    """Those orders of a step whose next attempt goes to one agent. Most steps have only one route."""

    step: Step
    agent: Agent | None

    @classmethod
    def of(cls, step: Step, other: Agent | None = None) -> "Route":
        """Returns the route to the step's own agent, or to another."""
        return cls(step, other or step.agent)

    @property
    def job(self) -> Job:
        return self.step.job

    @property
    def agent_id(self) -> int | None:
        return self.agent.pk if self.agent else None

    @property
    def other_id(self) -> int | None:
        """What its orders have as their `agent_id`."""
        return None if self.agent_id == self.step.agent_id else self.agent_id

    @property
    def queue(self) -> str | None:
        """Its agent's queue. None if it has no agent, and so any worker may run it."""
        return self.agent.queue if self.agent else None

    @property
    def dearest(self) -> Decimal | None:
        """The cost of its dearest attempt so far."""
        cost = self.step.dearest_by_agent.get(str(self.agent_id))
        return None if cost is None else money(cost)

    @property
    def reservation(self) -> Decimal | None:
        """The dollars that a claim sets aside from the budget. None until that can be known."""
        if self.agent is None:
            return Decimal(0)
        return self.dearest if self.agent.spec.max_cost is None else money(self.agent.spec.max_cost)
