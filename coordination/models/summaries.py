"""The models for what is kept about each output, so that nobody need open its files to list or find it.

They are a cache: `coordination.review.summaries` makes again whatever is missing or of another version.
"""

from django.db import models

from coordination.models.jobs import Step
from coordination.models.orders import Attempt


class Summary(models.Model):
    """One output's row in a table. It is narrow, so that a whole step can be sorted and filtered."""

    attempt = models.OneToOneField(Attempt, models.CASCADE, related_name="summary")
    step = models.ForeignKey(Step, models.CASCADE, related_name="summaries", db_index=False)
    version = models.PositiveIntegerField()

    screened = models.BooleanField(default=False, help_text="It has been compared with its step's others.")
    severity = models.FloatField(null=True, blank=True, help_text="Of its worst flag. Empty without one.")
    kinds = models.TextField(blank=True, help_text="Of its flags, each between spaces.")
    flags = models.JSONField(default=list, blank=True, help_text="Each with its kind, why and severity.")

    cut = models.BooleanField(default=False, help_text="Its body holds only the start of its text.")
    start = models.TextField(blank=True, help_text="Its first words.")
    names = models.JSONField(default=list, blank=True, help_text="Its fields' order, which PostgreSQL drops.")
    fields = models.JSONField(default=dict, blank=True, help_text="Its JSON fields, with long texts cut.")

    class Meta:
        verbose_name_plural = "summaries"
        indexes = [
            models.Index("step", "screened", name="summary_screened"),
            models.Index("step", condition=models.Q(severity__isnull=False), name="summary_flagged"),
            models.Index("step", condition=models.Q(cut=True), name="summary_cut"),
        ]

    def __str__(self) -> str:
        return f"summary of attempt {self.attempt_id}"


class SummaryBody(models.Model):
    """The large parts of a summary, which only screening and searching read."""

    summary = models.OneToOneField(Summary, models.CASCADE, related_name="body")
    measures = models.JSONField(null=True, blank=True, help_text="Empty if measuring failed.")
    text = models.TextField(blank=True, help_text="As `coordination.rules.folding.fold` leaves it.")

    def __str__(self) -> str:
        return f"body of summary {self.summary_id}"
