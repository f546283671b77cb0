"""Reads a job's files: its outputs, laid over each other in the order in which they were made."""

import posixpath

from django.db.models import Q

from coordination.db import store
from coordination.db.bulk import chunks
from coordination.errors import Refused
from coordination.models import Job
from coordination.models.orders import OrderQuerySet
from coordination.queries.writers import possible_writers
from coordination.rules.cells import Cell
from coordination.rules.files import Change
from coordination.rules.queue import QueuePlace
from coordination.rules.status import WITH_RESULT, Status
from coordination.team import improving


def finished_orders(job: Job, *, unapproved: bool = False) -> OrderQuerySet:
    """Returns the orders whose outputs may be exported.

    An order that is `held` has lost a base, and no output goes out without its base.
    """
    which = Q(approved=True) | Q(status=Status.DONE, held=False) if unapproved else Q(approved=True)
    return job.orders.effective().filter(which).order_by("position")


def final_changes(job: Job, *, unapproved: bool = False) -> dict[str, Change]:
    """Returns one change per path, from what the first output started from to what the last one left."""
    heads = list(finished_orders(job, unapproved=unapproved).values_list("latest__output", flat=True))
    if unapproved:  # a search that was cancelled still has its best
        stopped = job.orders.effective().filter(status=Status.CANCELLED, held=False, step__agent=None)
        heads += [best.output for order in stopped if (best := improving.best_of(order))]
    final: dict[str, Change] = {}
    for change in store.history(heads):
        final[change.path] = change._replace(before=final.get(change.path, change).before)
    return final


def ensure_results(job: Job, *, unapproved: bool) -> None:
    """Raises Refused if there is nothing to export, which must not pass for a success."""
    if not finished_orders(job, unapproved=unapproved).exists():
        kind = "done" if unapproved else "approved"
        raise no_results(job, f"Nothing of {job} is {kind} yet, so nothing was exported.", unapproved)


def no_results(job: Job, cause: str, unapproved: bool) -> Refused:
    """Builds an export's refusal, with the way out if outputs were left out for want of approval."""
    if not unapproved and job.orders.unapproved().exists():
        return Refused(f"{cause} Answer its card first.", cli_hint="Or add --unapproved.")
    return Refused(cause)


def read_done(job: Job, path: str) -> bytes:
    """Returns a file as the last order that wrote it left it, approved or not."""
    path = posixpath.normpath(path)
    results = job.orders.effective().filter(status__in=WITH_RESULT)
    rows = results.values_list("writes", "latest__output", "step__wave__number", "turn", "pilot", "position")
    writers = {
        QueuePlace.of(wave, turn, pilot, position): output
        for ids in chunks(possible_writers(job, path))
        for writes, output, wave, turn, pilot, position in rows.filter(pk__in=ids)
        if Cell(writes).covers(path)
    }
    for place in sorted(writers, reverse=True):
        for change in store.output(writers[place]).changes:
            if change.path == path and change.after is None:
                raise Refused(f"{path} was deleted.")
            if change.path == path and change.after:
                return store.read(change.after)
    raise Refused(f"No order that is done has written {path}.")
