"""A worker renews the leases of its attempts. Those that nobody renews are lost."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from coordination.gate import change
from coordination.line.handin import Work, hand_in
from coordination.models import Attempt, Worker
from coordination.rules.endings import Ending, Outcome, Usage
from coordination.rules.words import storable


def renew(attempt_ids: Collection[int], seconds: float) -> set[int]:
    """Gives those that still hold their lease. It skips the gate, which a large submit can hold for long."""
    now = timezone.now()
    held = Attempt.objects.live().filter(pk__in=attempt_ids)
    held.update(lease_until=now + timedelta(seconds=seconds))
    return set(held.values_list("pk", flat=True))


def wanted(attempt_ids: Collection[int]) -> set[int]:
    """Those that should go on."""
    return set(Attempt.objects.live().filter(pk__in=attempt_ids, stop="").values_list("pk", flat=True))


def report(attempt_id: int, tail: str, progress: str, usage: Usage) -> None:
    """What a running attempt has to show so far. Its cost is kept in case it is lost."""
    Attempt.objects.live().filter(pk=attempt_id).update(
        tail=storable(tail),
        progress=storable(progress),
        cost=usage.dollars and round(min(usage.dollars, 999_999), 6),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
    )


def expire() -> None:
    _lose(Attempt.objects.live().filter(lease_until__lt=timezone.now()), "Its worker fell silent.")


def free(worker: str) -> None:
    """For a worker whose processes are known to be gone: its orders need not wait out their leases."""
    _lose(Attempt.objects.live().filter(worker=worker), "Its worker died.")
    Worker.objects.filter(name=worker).delete()


def _lose(attempts: QuerySet[Attempt], reason: str) -> None:
    if not attempts.exists():
        return
    with change():
        for attempt in attempts.select_related("agent"):
            free_of_charge = attempt.agent is None or attempt.agent.spec.command is not None
            dollars = float(attempt.cost) if attempt.cost is not None else 0 if free_of_charge else None
            usage = Usage(dollars, attempt.input_tokens, attempt.output_tokens)
            ending = Ending(Outcome.LOST, reason, "Its worker was lost")
            hand_in(attempt.pk, Work(ending, log=attempt.tail, usage=usage))
