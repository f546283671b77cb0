"""Defines what only the dashboard stores. None of it is part of a job's evidence."""

from django.db import models
from django.utils import timezone

from coordination.models import Item, User
from coordination.models.fields import DIGEST


class Token(models.Model):
    """Lets a program use the API as its user. The secret itself is shown once, and never stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(**DIGEST, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint("user", "name", name="one_token_per_name")]

    def __str__(self) -> str:
        return self.name


class Identity(models.Model):
    """Who an account is at the company's sign-in provider. Unlike a name, that is theirs for good."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("issuer", "subject", name="one_account_per_identity")]

    def __str__(self) -> str:
        return self.subject


class UsedLink(models.Model):
    """A sign-in link that has been opened, kept until it would have expired."""

    nonce = models.CharField(max_length=32, primary_key=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.nonce


class Notification(models.Model):
    """Tells one target that a card needs someone."""

    item = models.ForeignKey(
        Item, models.CASCADE, related_name="+", help_text="It put the card in the inbox."
    )
    target = models.CharField(**DIGEST, help_text="The address holds secrets, so only its digest is kept.")
    label = models.TextField()
    tries = models.PositiveIntegerField(default=0)
    tried_at = models.DateTimeField(null=True, blank=True)
    sent = models.BooleanField(default=False)
    error = models.TextField(blank=True, help_text="Why the last try failed.")

    class Meta:
        constraints = [models.UniqueConstraint("item", "target", name="told_once")]

    def __str__(self) -> str:
        return self.label
