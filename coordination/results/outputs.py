"""A job's files: its outputs, laid over each other in the order in which they were made."""

from django.db.models import Q

from coordination import store
from coordination.models import Job
from coordination.models.orders import OrderQuerySet
from coordination.rules.files import Change
from coordination.rules.status import Status


def finished_orders(job: Job, *, unapproved: bool = False) -> OrderQuerySet:
    """An order that is held has lost a base, and no output goes out without its base."""
    which = Q(approved=True) | Q(status=Status.DONE, held=False) if unapproved else Q(approved=True)
    return job.orders.current().filter(which).order_by("position")


def final_changes(job: Job, *, unapproved: bool = False) -> dict[str, Change]:
    """The last change to each path."""
    heads = finished_orders(job, unapproved=unapproved).values_list("latest__output", flat=True)
    return {change.path: change for change in store.history(heads)}
