"""The model for what a step's checks made of damaged copies of its outputs."""

from django.db import models

from coordination.models.fields import DIGEST
from coordination.models.jobs import Step


class CheckTest(models.Model):
    """A cache, which is made again when the step changes. No status and no ledger rests on it."""

    step = models.OneToOneField(Step, models.CASCADE, related_name="check_test")
    terms = models.CharField(**DIGEST, help_text="Of the step and its checks, as they were tested.")
    findings = models.JSONField(default=list, blank=True, help_text="One for each kind of damage.")
    offers = models.JSONField(default=list, blank=True, help_text="Checks that stop what got through.")
    commands_tried = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"test of the checks of {self.step}"
