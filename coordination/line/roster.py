"""Which workers are there."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from coordination.models import Job, Worker

SILENCE = timedelta(seconds=15)  # a worker checks in at least three times as often
FORGOTTEN = timedelta(days=1)


def check_in(
    name: str, host: str, pid: int, slots: int, job_id: int | None, sandboxed: bool, **news: object
) -> None:
    """`news` are the row's other fields."""
    now = timezone.now()
    news["alive_until"] = now + SILENCE
    if not Worker.objects.filter(name=name).update(**news):
        Worker.objects.filter(alive_until__lt=now - FORGOTTEN).delete()
        Worker.objects.create(
            name=name, host=host, pid=pid, slots=slots, job_id=job_id, sandboxed=sandboxed, **news
        )


def alive() -> QuerySet[Worker]:
    return Worker.objects.filter(alive_until__gt=timezone.now())


def serving(job: Job) -> QuerySet[Worker]:
    return alive().filter(Q(job=job) | Q(job=None))


def serves(job: Job) -> bool:
    return serving(job).exists()
