"""Records which workers are alive, and finds those that serve a job."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from coordination.db import disks, sql
from coordination.models import Attempt, Job, Worker
from coordination.rules.text import some

SILENCE = timedelta(seconds=15)  # a worker checks in at least three times as often
FORGOTTEN = timedelta(days=1)
DISK_FULL, DATABASE_FULL = "Its disk is full.", "The database's disk is full."  # two of a worker's hold-ups

WITH_FREE_SLOTS = """
SELECT * FROM coordination_worker w WHERE alive_until > :now
AND (slots = 0 OR slots > (
    SELECT count(*) FROM coordination_attempt WHERE worker = w.name AND outcome = 'running'
))
"""


def check_in(
    name: str, host: str, pid: int, slots: int, job_id: int | None, sandboxed: bool, **fields: object
) -> None:
    """Creates or refreshes a worker's row. `fields` are those that change from time to time."""
    now = timezone.now()
    fields["alive_until"] = now + SILENCE
    if not Worker.objects.filter(name=name).update(**fields):
        Worker.objects.filter(alive_until__lt=now - FORGOTTEN).delete()
        Worker.objects.create(
            name=name, host=host, pid=pid, slots=slots, job_id=job_id, sandboxed=sandboxed, **fields
        )


def alive() -> QuerySet[Worker]:
    return Worker.objects.filter(alive_until__gt=timezone.now())


def leases() -> Counter[str]:
    """Counts the running attempts, by their workers' names."""
    return Counter(dict(Attempt.objects.live().values_list("worker").annotate(Count("pk"))))


def with_free_slots() -> list[Worker]:
    """Returns the live workers that hold fewer leases than they have slots, or that grow with their jobs."""
    return sql.instances(Worker, WITH_FREE_SLOTS, now=timezone.now())


def serving(job: Job | None) -> QuerySet[Worker]:
    """Returns the live workers that take this job's orders."""
    return alive().filter(Q(job=job) | Q(job=None))


def serves(job: Job) -> bool:
    """Returns whether any live worker takes this job's orders."""
    return serving(job).exists()


def agent_key(job: Job, agent_id: int | None) -> str:
    """Returns an agent's key in `Worker.lacks`. It names the plan, which may change the agent."""
    return f"{agent_id}:{job.plan[:16]}"


def full_disk(workers: Iterable[Worker]) -> str:
    """Returns a sentence that names the full disk which holds these workers up, if there is one."""
    held_up = {(worker.hold_up, worker.host) for worker in workers}
    if hosts := sorted(host for why, host in held_up if why == DISK_FULL):
        return f"The disk is full on {some(hosts)}, under Wavecard's home."
    # Asked here too, since a worker cannot write that down in a database that has no room.
    if disks.database_full() or any(why == DATABASE_FULL for why, _ in held_up):
        return DATABASE_FULL
    return ""
