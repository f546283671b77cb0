"""The models for stored files, the lock and the history of events."""

from django.db import models

from coordination.models.fields import DIGEST


class Blob(models.Model):
    """Bytes, by their SHA-256. Only `coordination.db.store` reads and writes them."""

    digest = models.CharField(**DIGEST, primary_key=True)
    size = models.BigIntegerField()
    data = models.BinaryField()

    def __str__(self) -> str:
        return str(self.digest)


class Gate(models.Model):
    """The lock: the one row that every change locks first."""

    def __str__(self) -> str:
        return "gate"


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
