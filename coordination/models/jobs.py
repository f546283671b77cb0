"""The models for a submitted plan: the job, and its agents, waves and steps."""

from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from django.db import models
from django.utils import timezone

from coordination.models.fields import DIGEST, DOLLARS
from coordination.plans.spec import AgentSpec
from coordination.plans.spec.agents import DEFAULT_QUEUE
from coordination.rules import rates


class Job(models.Model):
    name = models.CharField(max_length=200, unique=True)
    origin = models.TextField(help_text="The folder that its plan came from.")
    plan = models.CharField(**DIGEST)
    source = models.CharField(**DIGEST, help_text="The snapshot.")
    seed = models.TextField()
    slots = models.PositiveIntegerField()
    budget = models.DecimalField(**DOLLARS, null=True, blank=True)
    spent = models.DecimalField(**DOLLARS, default=Decimal(0))
    unpriced = models.PositiveIntegerField(default=0, help_text="Attempts whose cost is unknown.")
    paused = models.BooleanField(default=False)
    cancelled = models.BooleanField(default=False)
    messaged = models.BooleanField(default=False, help_text="Until then, no claim need look for messages.")
    incremental = models.BooleanField(
        default=False, help_text="A hand-in or a yes need only look at the orders that wait for it."
    )
    cards_due = models.BooleanField(
        default=False, help_text="A large batch waits for a worker to describe it."
    )
    exports = models.JSONField(
        default=dict, blank=True, help_text="Per folder, the record of its last export."
    )
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    # The end of the event chain. `seq` also tells a page whether anything has changed.
    seq = models.PositiveIntegerField(default=0)
    head = models.CharField(**DIGEST, blank=True)
    changed_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Agent(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="agents")
    name = models.TextField()
    settings = models.JSONField()
    earlier = models.JSONField(
        default=list, blank=True, help_text="Settings that cost otherwise, each after its last attempt's id."
    )

    outages = models.PositiveIntegerField(default=0, help_text="In a row.")
    down_since = models.DateTimeField(null=True, blank=True)
    paused_until = models.DateTimeField(null=True, blank=True)
    trouble = models.TextField(blank=True, help_text="Why it needs a person.")
    broken = models.BooleanField(default=False, help_text="It is not tried again until a person says so.")

    width = models.FloatField(null=True, blank=True, help_text="Its slots, while a 429 has it narrowed.")
    narrowed_at = models.DateTimeField(null=True, blank=True)
    next_start = models.DateTimeField(null=True, blank=True, help_text="Its next attempt's turn.")
    next_request = models.DateTimeField(null=True, blank=True, help_text="Its next request's turn.")
    request_tokens = models.PositiveBigIntegerField(default=0, help_text="Of a first request, lately.")

    class Meta:
        constraints = [models.UniqueConstraint("job", "name", name="one_agent_per_name")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def spec(self) -> AgentSpec:
        return AgentSpec.model_validate(self.settings)

    @property
    def queue(self) -> str:
        return self.spec.queue or DEFAULT_QUEUE

    @property
    def slots(self) -> int | None:
        """How many attempts it may run at once just now, if it has a limit of its own."""
        return min(filter(None, [self.spec.slots, int(self.width or 0)]), default=None)

    def spacing(self, tokens: int | None = None) -> timedelta:
        """Returns the time that its limits give to a request of this size, or else of its usual one."""
        size = self.request_tokens if tokens is None else tokens
        return rates.spacing(size, self.spec.requests_per_minute, self.spec.tokens_per_minute)


class Wave(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="waves")
    number = models.PositiveIntegerField()

    class Meta:
        ordering = ["job_id", "number"]
        constraints = [models.UniqueConstraint("job", "number", name="one_wave_per_number")]

    def __str__(self) -> str:
        return f"wave {self.number}"


class Step(models.Model):
    """One entry of a plan, or work that Wavecard adds to it: that runs in slots and on the budget too."""

    class Kind(models.TextChoices):
        PLAN = "plan"
        REPAIR = "repair"  # mends a failed wave check
        LANE = "lane"  # the lanes of an improve step
        TRIAL = "trial"  # a step's pilot under one of its alternatives
        REVIEW = "review"  # reads every output of a step
        READING = "reading"  # reads a sample
        WAVE_CHECK = "wave-check"
        CHECK_TEST = "check-test"  # reads damaged copies, to test a step's review
        SEARCH = "search"  # runs a command on each output, or asks a question of it

    WORK = (Kind.PLAN, Kind.REPAIR, Kind.LANE, Kind.TRIAL)  # the kinds that work on the job's files
    FROM_PLAN = (Kind.PLAN, Kind.TRIAL)  # those whose orders a plan expands into

    job = models.ForeignKey(Job, models.CASCADE, related_name="steps")
    wave = models.ForeignKey(Wave, models.CASCADE, related_name="steps")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="steps")
    fallbacks = models.JSONField(default=list, blank=True, help_text="Ids of the agents for later attempts.")
    mixed = models.BooleanField(default=False, help_text="Its orders may go to other agents than its own.")
    name = models.TextField()
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.PLAN)
    position = models.PositiveIntegerField(default=0)
    current = models.BooleanField(default=True, help_text="The plan still has it.")
    needs = models.JSONField(default=list, blank=True, help_text="Names of whole steps.")
    each = models.BooleanField(default=False)
    attempts = models.PositiveIntegerField()
    timeout = models.FloatField()
    piloting = models.BooleanField(default=False, help_text="Only its pilot may run yet.")

    deferred = models.BooleanField(default=False, help_text="It fans out over an earlier step's output.")
    issued_from = models.JSONField(null=True, blank=True, help_text="The outputs it last fanned out over.")
    problem = models.TextField(blank=True, help_text="Why it could not.")

    spent = models.DecimalField(**DOLLARS, default=Decimal(0))
    unpriced = models.PositiveIntegerField(default=0, help_text="Attempts whose cost is unknown.")
    dearest = models.DecimalField(**DOLLARS, null=True, blank=True, help_text="Its dearest attempt so far.")
    dearest_by_agent = models.JSONField(default=dict, blank=True, help_text="The same, by each agent's id.")
    streak = models.PositiveIntegerField(default=0, help_text="Orders stuck in a row.")
    streak_cause = models.TextField(blank=True)
    stopped_by = models.PositiveIntegerField(default=0, help_text="Orders stuck alike, while it is stopped.")

    class Meta:
        indexes = [
            models.Index(
                "job",
                condition=models.Q(piloting=True) | models.Q(deferred=True) | models.Q(stopped_by__gt=0),
                name="step_special",
            )
        ]
        constraints = [models.UniqueConstraint("job", "name", name="one_step_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def stopped(self) -> bool:
        return self.stopped_by > 0

    def other_agent(self, assigned: int | None, failures: int) -> int | None:
        """Returns the id of the agent for an order's next attempt, or None if that is the step's own."""
        agents = [self.agent_id, *self.fallbacks]
        agent = assigned or agents[min(failures, len(agents) - 1)]
        return None if self.agent_id in (None, agent) else agent
