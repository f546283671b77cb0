"""The models for stored files and the history of events."""

from django.db import models

from coordination.models.fields import DIGEST, where_set


class Blob(models.Model):
    """Bytes, by their SHA-256. Only `coordination.db.blobs` and `deltas` read and write them."""

    digest = models.CharField(**DIGEST, primary_key=True)
    size = models.BigIntegerField()
    data = models.BinaryField()

    # Both are empty if `data` is the whole file.
    base = models.CharField(**DIGEST, null=True, blank=True, help_text="What `data` is the difference from.")  # noqa: DJ001
    version = models.IntegerField(null=True, blank=True, help_text="Counted from the last whole one.")

    class Meta:
        indexes = [where_set("blob", "base")]

    def __str__(self) -> str:
        return str(self.digest)


class Event(models.Model):
    """One line of a job's append-only history. Its hash covers the line before."""

    job = models.ForeignKey("Job", models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    at = models.DateTimeField()
    kind = models.CharField(max_length=40)
    order = models.TextField(blank=True)  # the order's id at the time
    actor = models.TextField()
    data = models.JSONField()
    hash = models.CharField(**DIGEST)

    class Meta:
        ordering = ["job_id", "seq"]
        constraints = [models.UniqueConstraint("job", "seq", name="one_event_per_seq")]

    def __str__(self) -> str:
        return f"{self.seq} {self.kind}"

    def line(self) -> dict[str, object]:
        """Returns the fields that the event's hash covers."""
        return {
            "seq": self.seq,
            "at": self.at.isoformat(timespec="microseconds"),
            "kind": self.kind,
            "order": self.order or None,
            "actor": self.actor,
            "data": self.data,
        }
