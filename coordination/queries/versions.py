"""Tells the versions of a job's plan and files apart, so that nobody replaces one unseen."""

from coordination.errors import Refused
from coordination.models import Event, Job

NONE = 0  # the version of a job that does not exist


class ChangedMeanwhile(Refused):
    """The job is no longer at the version that a submission builds on."""

    def __init__(self, name: str, job: Job | None) -> None:
        event = last_change(job)
        what = f"{event.actor} submitted another version of {name}" if event else f"{name} was deleted"
        super().__init__(f"Nothing was changed, because {what} meanwhile.")


def last_change(job: Job | None) -> Event | None:
    """Returns the event that last changed the job's plan or files."""
    if job is None:
        return None
    return job.events.filter(kind__in=["job.submitted", "job.uploaded"]).order_by("seq").last()


def version(job: Job | None) -> int:
    event = last_change(job)
    return event.pk if event else NONE
