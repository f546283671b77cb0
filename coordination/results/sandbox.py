"""Tells a person what a strict sandbox refused, and what of it a worker could not enforce."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from coordination.db import store
from coordination.models import Attempt, Item, Job
from coordination.plans.spec.sandbox import unenforced
from coordination.rules.hosts import Host

MOST = 20  # hosts on a card


def of_attempt(attempt: Attempt) -> list[str]:
    if not (attempt.refused_hosts or attempt.unenforced):
        return []
    return _lines(attempt.job, attempt.refused_hosts or (), attempt.unenforced or (), attempt.reason)


def of_item(item: Item) -> list[str]:
    """Returns a line or two on the latest attempts of an item's orders, or none."""
    noted = Attempt.objects.filter(job=item.wave.job_id).with_sandbox_notes().order_by("pk")
    if not noted.exists():  # as usual
        return []
    noted = noted.filter(order__step__wave=item.wave_id, latest_of__superseded=False)
    gaps = noted.filter(unenforced__isnull=False).order_by().values_list("unenforced", flat=True).distinct()
    rows = list(noted.filter(refused_hosts__isnull=False).values_list("order__key", "refused_hosts"))
    members = set(item.orders) if rows else ()
    hosts = (host for key, refused in rows if key in members for host in refused or ())
    return _lines(item.wave.job, hosts, (gap for each in gaps for gap in each or ()), item.detail)


def _lines(job: Job, hosts: Iterable[str], gaps: Iterable[str], said: str) -> list[str]:
    """Leaves out a host that the plan has allowed since, and a line that `said` already holds."""
    lines = [unenforced(list(dict.fromkeys(gaps)))]
    if (refused := list(dict.fromkeys(hosts))) and (sandbox := store.plan(job).sandbox):
        lines.append(sandbox.refusal(_not_among(refused, sandbox.hosts)[:MOST]))
    return [line for line in lines if line and line not in said]


def _not_among(refused: Sequence[str], listed: Sequence[str]) -> list[str]:
    allowed = [Host.parse(host) for host in listed]

    def is_allowed(host: str) -> bool:
        with suppress(ValueError):  # a secret in it was masked
            return Host.parse(host).is_among(allowed)
        return False

    return [host for host in refused if not is_allowed(host)]
