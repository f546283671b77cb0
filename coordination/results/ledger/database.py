"""Reads a job's ledger from the database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Case, FloatField, QuerySet, When
from django.db.models.functions import Cast

from coordination import models
from coordination.db import store
from coordination.results.ledger import records
from coordination.rules.outcomes import Outcome

R = TypeVar("R", bound=records.Record)


def load(job: models.Job) -> records.Ledger:
    # What a running attempt has spent so far is a report, and not yet evidence.
    charged = Case(When(outcome=Outcome.RUNNING, then=None), default=Cast("cost", FloatField()))
    by = Case(
        When(author="", then="worker"),
        default="author",
        output_field=models.Attempt._meta.get_field("author"),
    )
    with _one_moment():
        job = models.Job.objects.get(pk=job.pk)
        return records.Ledger(
            job=records.Job(
                format=2,
                spent=float(job.spent),
                steps=_rows(records.Step, job.steps.all(), wave="wave__number"),
                **{
                    name: getattr(job, name)
                    for name in ("name", "plan", "source", "seed", "paused", "cancelled", "seq", "head")
                },
            ),
            orders=_rows(records.Order, job.orders.all(), id="key", serial="pk", step="step__name"),
            attempts=_rows(records.Attempt, job.attempts.all(), by=by, cost=charged, agent="agent__name"),
            checks=_rows(records.Check, models.Check.objects.filter(attempt__job=job)),
            batches=_rows(records.Batch, models.Batch.objects.filter(wave__job=job), wave="wave__number"),
            samples=_rows(records.Sample, models.Sample.objects.filter(attempt__job=job), order="key"),
            items=_rows(records.Item, job.items.all(), wave="wave__number"),
            decisions=_rows(records.Decision, job.decisions.all()),
            notes=_rows(records.Note, job.notes.all()),
            events=[
                records.Event.model_validate(event.line() | {"hash": event.hash})
                for event in job.events.all()
            ],
            fetch=_fetch,
        )


def _rows(shape: type[R], rows: QuerySet[Any], **columns: Any) -> list[R]:
    """Returns rows as ledger records. `columns` gives the source of each field that has another name."""
    names = list(shape.model_fields)
    values = rows.order_by("pk").values_list(*(columns.get(name, name) for name in names))
    return [shape.model_validate(dict(zip(names, row, strict=True))) for row in values]


@contextmanager
def _one_moment() -> Iterator[None]:
    """Makes all reads see the same commit. `atomic` would take SQLite's write lock, and block the workers."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _fetch(wanted: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    places = defaultdict(list)
    for place, digest in wanted.items():
        places[digest].append(place)
    for digest, data in store.fetch_found(places):
        for place in places[digest]:
            yield place, data
