"""Deletes a job, and frees the stored files that nothing names any more.

Nothing lists where digests are kept. Any digest in a digest column or a JSON column of any model counts,
and so does any digest in a stored JSON document that is itself named. That may keep a file too many, but
never one too few. Whoever stores files outside a change must store the missing ones again inside it.

Freeing locks everything. So a change that found a file there, and left it at that, has named it by then.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.apps import apps
from django.db import connection
from django.db.models import BinaryField, JSONField, QuerySet, Sum, TextField
from django.db.models.functions import Cast, Length, Substr

from coordination.db import deltas, store
from coordination.db.bulk import chunks
from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import Blob, Event, Job
from coordination.models.fields import DIGEST

A_DIGEST = re.compile(rb"[0-9a-f]{64}")
PAGES = 2000  # given back in one short write


@dataclass(frozen=True)
class Freed:
    digests: set[str]
    size: int


def delete(job: Job) -> Freed:
    """Deletes a job and the stored files that only it named. Refuses while agents work on it."""
    with locked(job, durable=True):
        if job.attempts.live().filter(stop="").exists():
            raise Refused(f"Agents are working on {job}. Cancel it first, or pause it and let them finish.")
        Job.objects.filter(pk=job.pk).delete()
    return free_blobs()


def free_blobs() -> Freed:
    """Deletes the stored files that nothing names, and gives their space back."""
    with locked():  # with no change under way, every event that is yet to come has a higher id
        last_event = Event.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    stored = _stored()
    kept = stored - _unnamed(stored, after_event=0)  # the long look, which reads documents, takes no lock
    if kept == stored:
        return Freed(set(), 0)
    with locked():  # a second look, for what was submitted or handed in meanwhile
        unnamed = stored & _unnamed(_stored() - kept, after_event=last_event)
        deltas.detach_from(unnamed)
        size = 0
        for blobs in (Blob.objects.filter(pk__in=chunk) for chunk in chunks(unnamed)):
            size += blobs.aggregate(size=Sum(Length("data"), default=0))["size"]
            blobs.delete()
    _shrink()
    return Freed(unnamed, size)


def _stored() -> set[str]:
    return set(Blob.objects.values_list("pk", flat=True))


def _unnamed(digests: set[str], after_event: int) -> set[str]:
    """Returns the digests that no row names, directly or through documents among them."""
    unnamed = set(digests)
    texts: Iterable[bytes] = _columns(after_event)
    while named := {name for text in texts for name in _digests(text) if name in unnamed}:
        unnamed -= named
        texts = _documents(named)
    return unnamed


def _digests(text: bytes) -> Iterator[str]:
    return map(bytes.decode, A_DIGEST.findall(text))


def _columns(after_event: int) -> Iterator[bytes]:
    """Yields the text of every row's digest and JSON columns. Of the events, it reads only the later ones."""
    for model in apps.get_models():
        columns = [
            Cast(field.name, TextField())
            for field in model._meta.fields
            if isinstance(field, JSONField) or field.max_length == DIGEST["max_length"]
        ]
        if columns and model is not Blob:
            rows = model._base_manager.filter(pk__gt=after_event) if model is Event else model._base_manager
            for row in rows.order_by().values_list(*columns).iterator():
                yield " ".join(filter(None, row)).encode()


def _documents(digests: set[str]) -> Iterator[bytes]:
    """Yields the stored files among these that start like a JSON object or array."""
    opening = Substr("data", 1, 1, output_field=BinaryField())
    for chunk in chunks(digests):
        blobs: QuerySet[Blob] = Blob.objects.alias(opening=opening).filter(
            pk__in=chunk, opening__in=[b"{", b"["]
        )
        yield from (data for _, data in store.fetch_found(blobs.values_list("pk", flat=True)))


def _shrink() -> None:
    """Gives SQLite's free pages back to the filesystem. PostgreSQL has autovacuum for that."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        for _ in range(0, cursor.execute("PRAGMA freelist_count").fetchone()[0], PAGES):
            cursor.executescript(f"PRAGMA incremental_vacuum({PAGES})")  # `execute` would free one page
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
