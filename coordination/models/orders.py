"""The models for orders, their attempts, and the checker's verdicts on those."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property, reduce
from operator import or_
from typing import Self

from django.db import models
from django.utils import timezone

from coordination.models.fields import DIGEST, DOLLARS, SPARSE, choices, where_set
from coordination.models.jobs import Agent, Job, Step
from coordination.models.routes import Route
from coordination.rules.alternatives import plain_id
from coordination.rules.cells import Cell
from coordination.rules.outcomes import Outcome
from coordination.rules.queue import QueuePlace
from coordination.rules.status import UNFINISHED, Status


class OrderQuerySet(models.QuerySet["Order"]):
    def current(self) -> Self:
        """Keeps the orders that people see: neither superseded ones, nor readings and wave checks."""
        return self.filter(superseded=False, step__kind__in=Step.WORK)

    def planned(self) -> Self:
        """Keeps the current orders that are not children, whose outputs count only as part of a parent's."""
        return self.current().filter(parent=None)

    def counted(self, *jobs: Job) -> Self:
        """Leaves out the jobs' orders that only hold a place, until an alternative is picked."""
        trials = list(Step.objects.filter(job__in=jobs, piloting=True, kind=Step.Kind.TRIAL, current=True))
        if not trials:
            return self
        places = defaultdict(set)
        for job, key in Order.objects.planned().filter(step__in=trials).values_list("job", "key"):
            places[job].add(plain_id(key))
        each = (models.Q(job=job, key__in=keys) for job, keys in places.items())
        held = Order.objects.filter(reduce(or_, each, models.Q(pk=None)), status=Status.WAITING)
        return self.exclude(pk__in=list(held.values_list("pk", flat=True)))

    def needed_by(self, order: "Order") -> Self:
        """Keeps the planned orders that this one needs, by their ids or by their steps."""
        named = models.Q(key__in=order.needs) | models.Q(step__name__in=order.step.needs)
        return self.planned().filter(named, job=order.job_id)

    def effective(self) -> Self:
        """Keeps the planned orders whose outputs can become the job's files, which a trial's cannot."""
        kinds = [kind for kind in Step.WORK if kind != Step.Kind.TRIAL]
        return self.filter(superseded=False, step__kind__in=kinds, parent=None)

    def unfinished(self) -> Self:
        return self.filter(status__in=UNFINISHED)

    def under_way(self) -> Self:
        """Keeps the orders that are waiting, ready or running."""
        return self.unfinished().exclude(status=Status.STUCK)

    def unapproved(self) -> Self:
        """Keeps the orders that are done on bases that are still valid, and not yet accepted."""
        return self.effective().not_approved().filter(status=Status.DONE, held=False, latest__approval=None)

    def not_approved(self) -> Self:
        """Keeps the orders that are not approved. Only a comparison lets SQLite use `order_status`."""
        return self.filter(approved=models.Value(False))

    def going_to(self, *agents: Agent) -> Self:
        """Keeps the orders whose running or next attempt is for one of these agents."""
        return self.filter(models.Q(agent__in=agents) | models.Q(agent=None, step__agent__in=agents))

    def on(self, routes: Iterable[Route]) -> Self:
        """Keeps the orders that go by one of these routes."""
        steps = defaultdict(list)
        for route in routes:
            steps[route.other_id].append(route.step)
        each = (models.Q(agent=other, step__in=these) for other, these in steps.items())
        return self.filter(reduce(or_, each)) if steps else self.none()

    def light(self) -> Self:
        """Defers the large columns, for long lists."""
        return self.defer("task", "variables", "parts", "reads", "checks", "guarded")


class Order(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="orders", db_index=False)
    step = models.ForeignKey(Step, models.CASCADE, related_name="orders", db_index=False)

    # Where it stands in the plan. A changed plan may move an order, but never edits it.
    key = models.TextField("id")
    position = models.BigIntegerField()
    needs = models.JSONField(default=list, blank=True, help_text="Ids of single orders.")
    pilot = models.BooleanField(default=False)
    kept_for = models.CharField(**DIGEST, blank=True, help_text="A changed order that it stands in for.")
    shared = models.BooleanField(default=False, help_text="Another order's cell overlaps its own.")

    # Fixed once issued.
    digest = models.CharField(**DIGEST)
    parts = models.JSONField(default=dict, blank=True, help_text="The digest's parts, to say what changed.")
    task = models.TextField()
    variables = models.JSONField(default=dict, blank=True)
    reads = models.JSONField(default=list, blank=True)
    writes = models.JSONField(default=list, blank=True)
    checks = models.JSONField(default=list, blank=True)
    guarded = models.JSONField(default=list, blank=True, help_text="The files that its checks name.")
    allow_unchanged = models.BooleanField(default=False)
    confirm = models.BooleanField(default=False)
    subject = models.ForeignKey(
        "Attempt", models.CASCADE, **SPARSE, related_name="readings", help_text="What it reads."
    )
    parent = models.ForeignKey("self", models.CASCADE, **SPARSE, related_name="children")
    spawned_in = models.PositiveIntegerField(default=0, help_text="The number of its parent's attempt.")

    # The current round.
    round = models.PositiveIntegerField(default=1)
    reopened = models.TextField(blank=True, help_text="Why this round was opened.")
    replay = models.CharField(**DIGEST, blank=True, help_text="An output to hand in, in the agent's place.")
    dropped_by = models.ForeignKey("Decision", models.SET_NULL, **SPARSE, related_name="+")
    assigned = models.ForeignKey(
        Agent, models.SET_NULL, **SPARSE, related_name="+", help_text="It goes to this agent alone."
    )
    confirmed = models.BooleanField(default=False)
    redos = models.PositiveIntegerField(default=0, help_text="Rounds in a row that a changed premise opened.")
    superseded = models.BooleanField(default=False)
    started = models.PositiveIntegerField(default=0, help_text="Attempts, over all rounds.")
    turn = models.BigIntegerField(null=True, blank=True, help_text="Its place among overlapping writers.")
    urgent = models.BooleanField(default=False, help_text="Retries and readings go first.")
    not_before = models.DateTimeField(null=True, blank=True)

    # Derived from the evidence, and written only by `coordination.orders.statuses`.
    status = models.CharField(max_length=12, choices=choices(Status), default=Status.WAITING.value)
    approved = models.BooleanField(default=False)
    held = models.BooleanField(default=False, help_text="Something that it starts from is not released.")
    bases = models.JSONField(default=list, blank=True, help_text="The outputs that it starts from.")
    waits_for = models.BigIntegerField(null=True, blank=True, help_text="The newest order that holds it.")
    ahead = models.JSONField(default=list, blank=True, help_text="The writers just ahead of it.")
    used = models.PositiveIntegerField("attempts used", default=0)
    agent = models.ForeignKey(
        Agent, models.SET_NULL, **SPARSE, related_name="+", help_text="Who tries next, if not its step's."
    )
    latest = models.ForeignKey("Attempt", models.SET_NULL, **SPARSE, related_name="latest_of")

    objects = OrderQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                *("step", "status", "agent", models.F("urgent").desc(), "position", "id"), name="order_next"
            ),
            models.Index(
                *("job", "status", "approved", models.F("urgent").desc(), "position", "id", "step"),
                name="order_status",
            ),
            models.Index("job", "status", condition=models.Q(confirm=True), name="order_confirm"),
            models.Index("job", "position", name="order_position"),
            models.Index("job", "key", name="order_key"),
            # Counts, the grid and a step's results are read from this alone, without the wide rows.
            models.Index(
                *("job", "step", "status", "approved", "superseded", "position", "started"),
                *("latest", "parent"),
                name="order_counts",
            ),
            *(
                where_set("order", name)
                for name in ("subject", "parent", "dropped_by", "latest", "not_before", "waits_for")
            ),
            *(where_set("order", name) for name in ("assigned", "agent")),
        ]

    def __str__(self) -> str:
        return self.key

    def queue_place(self, wave: int) -> QueuePlace:
        """Returns its place among overlapping writers. The caller knows its wave, which saves a query."""
        return QueuePlace.of(wave, self.turn, self.pilot, self.position)

    @property
    def route(self) -> Route:
        """Its step, with the agent of its running or next attempt."""
        return Route.of(self.step, self.agent)

    @cached_property
    def cell(self) -> Cell:
        return Cell(self.writes)


SANDBOX_NOTES = models.Q(refused_hosts__isnull=False) | models.Q(unenforced__isnull=False)

UNPRICED = models.Q(cost=None) | models.Q(cost_partial=True)  # an attempt whose cost is not known in full


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def live(self) -> Self:
        """Keeps the running attempts, each of which takes up a slot."""
        return self.filter(outcome=Outcome.RUNNING)

    def with_sandbox_notes(self) -> Self:
        return self.filter(SANDBOX_NOTES)


class Attempt(models.Model):
    """One run of an order. Its id is the fencing token of its lease."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    order = models.ForeignKey(Order, models.CASCADE, related_name="attempts", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, blank=True, related_name="attempts")
    author = models.TextField(blank=True, help_text="The person who did it by hand.")
    number = models.PositiveIntegerField()
    round = models.PositiveIntegerField()
    bases = models.JSONField(default=list, blank=True, help_text="The outputs that it started from.")
    brief = models.CharField(**DIGEST, blank=True)
    started_at = models.DateTimeField(default=timezone.now)

    worker = models.CharField(max_length=100, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    stop = models.TextField(blank=True, help_text="Why it has been told to stop.")
    progress = models.TextField(blank=True)
    heard_at = models.DateTimeField(default=timezone.now, help_text="When it last showed a sign of life.")
    spawned = models.BooleanField(default=False)
    premises = models.JSONField(default=dict, blank=True, help_text="Per record, the fields as it read them.")
    outdated = models.JSONField(default=list, blank=True, help_text="Records it must read before it writes.")
    tail = models.TextField(blank=True, help_text="The end of its log, while it runs.")

    outcome = models.CharField(max_length=12, choices=choices(Outcome), default=Outcome.RUNNING.value)
    reason = models.TextField(blank=True)
    cause = models.TextField(blank=True)
    log = models.CharField(**DIGEST, blank=True)
    output = models.CharField(**DIGEST, blank=True)
    left_out = models.JSONField(null=True, blank=True, help_text="Paths that ignore rules kept out of it.")
    unread = models.JSONField(null=True, blank=True, help_text="Inputs that its model never managed to read.")
    refused_hosts = models.JSONField(null=True, blank=True, help_text="Hosts that its sandbox refused.")
    unenforced = models.JSONField(null=True, blank=True, help_text="What its strict sandbox left open.")
    score = models.FloatField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    reserved = models.DecimalField(**DOLLARS, default=Decimal(0))
    cost = models.DecimalField(**DOLLARS, null=True, blank=True, help_text="Empty is unknown.")
    cost_partial = models.BooleanField(default=False, help_text="It cost more, by an unknown sum.")
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)

    batch = models.ForeignKey("Batch", models.SET_NULL, **SPARSE, related_name="attempts")
    approval = models.ForeignKey("Decision", models.SET_NULL, **SPARSE, related_name="approved")
    marked_fine = models.ForeignKey(
        "Decision", models.SET_NULL, **SPARSE, related_name="+", help_text="A person saw its flags."
    )

    objects = AttemptQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index("outcome", "job", name="attempt_outcome"),
            models.Index("job", condition=models.Q(left_out__isnull=False), name="attempt_left_out"),
            models.Index("job", condition=SANDBOX_NOTES, name="attempt_sandbox_notes"),
            *(where_set("attempt", name) for name in ("batch", "approval", "marked_fine")),
        ]
        constraints = [
            models.UniqueConstraint("order", "number", name="one_attempt_per_number"),
            models.UniqueConstraint(
                "order", condition=models.Q(outcome="running"), name="never_twice_at_once"
            ),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number}"


class Check(models.Model):
    """One verdict of the checker, on exactly one order and one output."""

    class Kind(models.TextChoices):
        SELF = "self-check"
        RE = "re-check"

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="checks")
    kind = models.CharField(max_length=12, choices=Kind)
    order_digest = models.CharField(**DIGEST)
    output = models.CharField(**DIGEST)
    passed = models.BooleanField()
    reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.kind} {'passed' if self.passed else 'failed'}"
