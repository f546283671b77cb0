"""Finds a name that no job has."""

from itertools import chain, count

from coordination.models import Job


def free_job_name(stem: str) -> str:
    """Returns the first of `stem`, `stem-2` and so on that no job has."""
    taken = set(Job.objects.filter(name__startswith=stem).values_list("name", flat=True))
    return next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if name not in taken)
