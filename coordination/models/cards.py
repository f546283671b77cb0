"""The models of review: batches, their samples, the items on a card, and the decisions on those."""

from typing import Self

from django.db import models
from django.utils import timezone

from coordination.models.fields import DIGEST
from coordination.models.jobs import Job, Wave
from coordination.models.orders import Attempt, Order
from coordination.rules.effects import Effect, Extent


class Batch(models.Model):
    """The done outputs that a wave put up for approval at one time."""

    wave = models.ForeignKey(Wave, models.CASCADE, related_name="batches")
    seed = models.TextField()
    members = models.JSONField(
        help_text="Each order's id then, with its attempt and its step if that has `each`."
    )
    size = models.PositiveIntegerField()
    drawn = models.PositiveIntegerField(help_text="How many are taken from the top of the ranking.")
    widened = models.BooleanField(default=False)
    pilot = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        verbose_name_plural = "batches"

    def __str__(self) -> str:
        return f"batch {self.pk}"


class Sample(models.Model):
    """One output of a batch that is read closely: by the plan's reviewer, by a person, or by both.

    It has no batch if a person judged it without its being drawn. It gets one if the draw reaches it.
    """

    current: bool  # set by `Tally.of`

    class Verdict(models.TextChoices):
        FINE = "fine"
        DEFECT = "defect"

    batch = models.ForeignKey(Batch, models.CASCADE, null=True, blank=True, related_name="samples")
    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="sample")
    key = models.TextField("order")
    rank = models.CharField(**DIGEST, blank=True, help_text="The SHA-256 of SEED:ORDER_ID.")
    singled_out = models.BooleanField(
        default=False, help_text="It was sent back alone, or mostly with other outputs of a sample."
    )

    verdict = models.CharField(max_length=10, choices=Verdict, blank=True)
    note = models.TextField(blank=True)
    reader = models.TextField(blank=True)

    model_verdict = models.CharField(max_length=10, choices=Verdict, blank=True)
    model_note = models.TextField(blank=True)
    model_reader = models.TextField(blank=True)

    class Meta:
        ordering = ["batch_id", "rank"]

    def __str__(self) -> str:
        return self.key

    @property
    def read(self) -> bool:
        return bool(self.verdict or self.model_verdict)

    @property
    def defect(self) -> bool:
        return self.Verdict.DEFECT in (self.verdict, self.model_verdict)

    @property
    def passed_over(self) -> bool:
        """Whether it left its batch for a cause that has nothing to do with the sample, such as a flag."""
        return not (self.current or self.defect or self.singled_out)


class ItemQuerySet(models.QuerySet["Item"]):
    def pending(self) -> Self:
        return self.filter(state__in=Item.PENDING)


class Item(models.Model):
    """One question on a card. Only its state changes: with new evidence or figures, it is replaced."""

    class Kind(models.TextChoices):
        ACCEPT = "accept"
        FAILURE = "failure"
        PILOT = "pilot"
        COMPARE = "compare"
        WAVE_CHECK = "wave-check"
        CONFLICT = "conflict"
        QUESTION = "question"
        BUDGET = "budget"
        OUTAGE = "outage"
        CONFIRM = "confirm"

    class State(models.TextChoices):
        OPEN = "open"
        LATER = "later"
        ANSWERED = "answered"
        WITHDRAWN = "withdrawn"

    PENDING = (State.OPEN, State.LATER)

    job = models.ForeignKey(Job, models.CASCADE, related_name="items")
    wave = models.ForeignKey(Wave, models.CASCADE, related_name="items")
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, blank=True, related_name="items")
    kind = models.CharField(max_length=12, choices=Kind)
    state = models.CharField(max_length=12, choices=State, default=State.OPEN, db_index=True)
    topic = models.TextField(help_text="What it is about. An item's successor has the same topic.")
    evidence = models.CharField(**DIGEST)

    title = models.TextField(help_text="What happened, in one sentence.")
    detail = models.TextField(blank=True, help_text="A real reason, question or error. Untrusted text.")
    recommendation = models.CharField(max_length=120, help_text="The answer that yes stands for.")
    advice = models.TextField(help_text="What yes starts and costs.")
    answers = models.JSONField(help_text="Every answer but yes and later.")
    orders = models.JSONField(help_text="The ids of its orders.")
    count = models.PositiveIntegerField()
    example = models.ForeignKey(Attempt, models.SET_NULL, null=True, blank=True, related_name="+")
    facts = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ItemQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index("job", "state", name="item_job_state")]
        constraints = [
            models.UniqueConstraint(
                "job", "evidence", condition=models.Q(state__in=["open", "later"]), name="asked_once"
            )
        ]

    def __str__(self) -> str:
        return f"item {self.pk}"

    @property
    def effects(self) -> dict[str, Effect]:
        """What each answer would do, as of when the item was issued. Empty for an item of version 0.1."""
        stored = self.facts.get("effects", {})
        return {
            name: Effect(text, Extent.parse(extent), refused)
            for name, (text, extent, refused) in stored.items()
        }

    @property
    def batch_ids(self) -> set[int]:
        """The batches that its outputs are in. A pilot can have several, and so can redone outputs."""
        return set(filter(None, [*self.facts.get("batches", ()), self.batch_id]))

    def asks_the_same(self, other: "Item") -> bool:
        """Returns whether the two differ at most in their figures.

        A question is the same however many orders ask it.
        """
        if self.kind == other.kind == self.Kind.QUESTION:
            return self.topic == other.topic
        return bool(self.evidence == other.evidence)

    def renewed(self) -> "Item":
        """Returns the newest item that replaced this one and asks the same, or else this one."""
        item = self
        later = self.job.items.filter(kind=self.kind, topic=self.topic, pk__gt=self.pk).defer("orders")
        for other in later if self.state == self.State.WITHDRAWN else ():
            if item.state == self.State.WITHDRAWN and other.asks_the_same(item):
                item = other
        return item

    def successor(self) -> "Item | None":
        """Returns the pending item that now asks about the same thing, if there is one."""
        pending = self.job.items.pending().filter(kind=self.kind).exclude(pk=self.pk)
        if self.kind == self.Kind.ACCEPT:
            return next((each for each in pending.defer("orders") if each.batch_ids & self.batch_ids), None)
        same_place = models.Q(wave=self.wave_id) | models.Q(evidence=self.evidence)
        return pending.filter(same_place, topic=self.topic).first()


class Decision(models.Model):
    """An answer to an item, or a command with the same effect."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="decisions")
    item = models.ForeignKey(Item, models.CASCADE, null=True, blank=True, related_name="decisions")
    answer = models.CharField(max_length=120, help_text="Yes is recorded as the answer that it stood for.")
    note = models.TextField(blank=True)
    lasting = models.BooleanField(
        default=False, help_text="Its note is also for later orders: of its steps, or that ask the same."
    )
    effect = models.TextField(blank=True, help_text="What it did, as the person was told.")
    actor = models.TextField()
    read = models.PositiveIntegerField(
        null=True, blank=True, help_text="Outputs of the sample that a person read."
    )
    orders = models.ManyToManyField(
        Order,
        blank=True,
        related_name="decisions",
        help_text="Those it reran or dropped, or that its note is for.",
    )
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint("item", condition=~models.Q(answer="later"), name="one_answer_wins")
        ]

    def __str__(self) -> str:
        return f"{self.answer} by {self.actor}"
