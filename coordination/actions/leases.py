"""Renews the leases of a worker's attempts, and takes back those that nobody renews."""

import time
from collections.abc import Callable, Collection
from datetime import timedelta

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from coordination.actions.hand_in import Work, hand_in
from coordination.db import database, sql
from coordination.db.locking import between_changes, locked
from coordination.models import Attempt, Worker
from coordination.rules.outcomes import Ending, Outcome, Usage
from coordination.rules.text import storable

GRACE = 3  # seconds; a worker renews, or tries the database again, about once a second
SILENT = "Its worker fell silent."

WANTED = "SELECT id FROM coordination_attempt WHERE id IN (:ids) AND outcome = 'running' AND stop = ''"


def renew(attempt_ids: Collection[int], seconds: float) -> set[int]:
    """Extends the leases, and returns the ids of the attempts that it renewed.

    It does not take the lock, which a large submit can hold for long.
    """
    until = timezone.now() + timedelta(seconds=seconds)
    with between_changes():
        _unlocked(attempt_ids).update(lease_until=until)
    return set(Attempt.objects.filter(pk__in=attempt_ids, lease_until=until).values_list("pk", flat=True))


def _unlocked(attempt_ids: Collection[int]) -> QuerySet[Attempt]:
    """Returns those of the running attempts whose rows no change has locked.

    Waiting for such a row would keep the other leases waiting, or deadlock with the change.
    """
    if connection.vendor == "sqlite":
        return Attempt.objects.live().filter(pk__in=attempt_ids)
    # Raw, as `select_for_update` needs a transaction, in which a frozen worker would keep the locks.
    rows = f"SELECT id FROM {Attempt._meta.db_table} WHERE id = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED"
    return Attempt.objects.live().filter(pk__in=RawSQL(rows, [list(attempt_ids)]))


def wanted(attempt_ids: Collection[int]) -> set[int]:
    """Returns the ids of those attempts that still run and were not told to stop."""
    return {pk for (pk,) in sql.rows(WANTED, ids=list(attempt_ids))}


def report(attempt_id: int, tail: str, progress: str, usage: Usage) -> None:
    """Saves what a running attempt has to show so far. Its cost is kept in case it is lost."""
    with between_changes():
        _unlocked([attempt_id]).update(
            tail=storable(tail),
            progress=storable(progress),
            heard_at=timezone.now(),
            cost=usage.dollars and round(min(usage.dollars, 999_999), 6),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
        )


def overdue() -> QuerySet[Attempt]:
    return Attempt.objects.live().filter(lease_until__lt=timezone.now())


def expire() -> None:
    _lose(overdue(), SILENT)


def expire_patiently(
    attempts: QuerySet[Attempt], fence: Callable[[list[Attempt]], None] = lambda attempts: None
) -> None:
    """Takes back those of these overdue attempts that stay so. `fence` is shown them first.

    After an outage or a sleep every lease is overdue. Whoever is back first lets the others renew or hand in.
    """
    if attempts.exists():
        database.release()
        time.sleep(GRACE)
        if silent := list(attempts.only("worker")):
            fence(silent)
            _lose(attempts.all(), SILENT)


def free(worker: str) -> None:
    """Takes back the attempts of a worker whose processes are known to be gone.

    Its orders then need not wait out their leases.
    """
    _lose(Attempt.objects.live().filter(worker=worker), "Its worker died.")
    Worker.objects.filter(name=worker).delete()


def _lose(attempts: QuerySet[Attempt], reason: str) -> None:
    """Ends the attempts as lost, with the log and the cost that they had reported."""
    for job_id in set(attempts.values_list("job", flat=True)):
        with locked(job_id):
            for attempt in attempts.filter(job=job_id).select_related("agent"):
                hand_in(attempt.pk, _lost_work(attempt, reason))


def _lost_work(attempt: Attempt, reason: str) -> Work:
    free_of_charge = attempt.agent is None or attempt.agent.spec.command is not None
    dollars = float(attempt.cost) if attempt.cost is not None else 0 if free_of_charge else None
    usage = Usage(dollars, attempt.input_tokens, attempt.output_tokens)
    return Work(Ending(Outcome.LOST, reason, "Its worker was lost"), log=attempt.tail, usage=usage)
