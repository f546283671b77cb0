"""The models for user accounts and worker processes."""

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from coordination.models.routes import Route


class User(AbstractUser):
    class Role(models.TextChoices):
        VIEWER = "viewer"
        REVIEWER = "reviewer"  # also answers cards
        OPERATOR = "operator"  # also steers jobs and submits plans, which run commands

    role = models.CharField(max_length=20, choices=Role, default=Role.VIEWER)

    def may(self, role: str) -> bool:
        """Returns whether the account is active, and has this role or a higher one."""
        return self.is_active and self.Role.values.index(self.role) >= self.Role.values.index(role)


class Worker(models.Model):
    """A process that claims orders. The row informs people and other workers: leases are what bind."""

    name = models.CharField(max_length=100, primary_key=True)
    host = models.TextField()
    pid = models.PositiveIntegerField()
    version = models.TextField(blank=True)
    slots = models.PositiveIntegerField()  # 0 if it grows with its jobs; see `capacity.of_worker`
    job = models.ForeignKey("Job", models.CASCADE, null=True, blank=True, help_text="The only job it claims.")
    queues = models.JSONField(null=True, blank=True, help_text="The only queues it serves.")
    sandboxed = models.BooleanField()
    lacks = models.JSONField(default=dict, blank=True, help_text="Per agent that it cannot run, the reason.")
    hold_up = models.TextField(blank=True, help_text="Why it starts nothing just now.")
    started_at = models.DateTimeField(default=timezone.now)
    alive_until = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    def serves(self, route: Route) -> bool:
        """Returns whether the route's job and queue are among this worker's."""
        return self.serves_queue(route.queue) and self.job_id in (None, route.step.job_id)

    def serves_queue(self, queue: str | None) -> bool:
        return self.queues is None or queue is None or queue in self.queues
