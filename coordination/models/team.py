"""The models for what agents share: versioned records, messages, notes, skills and lessons."""

from django.db import models
from django.utils import timezone

from coordination.models.jobs import Job
from coordination.models.orders import Attempt, Order


class RecordVersion(models.Model):
    """One version of a small JSON document. Versions are only ever added."""

    class Kind(models.TextChoices):
        OBSERVATION = "observation"
        DECISION = "decision"

    job = models.ForeignKey(Job, models.CASCADE, related_name="record_versions", db_index=False)
    name = models.TextField()
    version = models.PositiveIntegerField()
    data = models.JSONField()
    changed = models.JSONField(help_text="The fields that this version set.")
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.OBSERVATION)
    refs = models.JSONField(default=list, blank=True, help_text="What the writer relied on.")
    author = models.TextField()
    order = models.ForeignKey(Order, models.CASCADE, null=True, blank=True, related_name="record_versions")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["job_id", "name", "version"]
        constraints = [models.UniqueConstraint("job", "name", "version", name="one_record_per_version")]

    def __str__(self) -> str:
        return f"{self.name}, version {self.version}"


class Note(models.Model):
    """Something written for others to read. It is never edited."""

    class Kind(models.TextChoices):
        MESSAGE = "message"
        NOTE = "note"
        SKILL = "skill"
        LESSON = "lesson"  # it has no job, so it outlasts the one that it came from

    job = models.ForeignKey(Job, models.CASCADE, null=True, blank=True, related_name="notes", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    topic = models.TextField(blank=True, help_text="A note's topic, a skill's name, or a message's kind.")
    body = models.TextField()
    author = models.TextField()
    attempt = models.ForeignKey(Attempt, models.CASCADE, null=True, blank=True, related_name="notes")
    at = models.DateTimeField(default=timezone.now)

    to = models.TextField(blank=True, help_text="A message's order or step, or * for everyone.")
    reply_to = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="replies")
    paths = models.JSONField(default=list, blank=True)
    score = models.FloatField(null=True, blank=True, help_text="What the approach that it describes scored.")
    retired_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index("job", "kind", name="note_kind")]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
