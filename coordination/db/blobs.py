"""Stores file contents by SHA-256. They live in the database, so a hand-in is one transaction.

Jobs share these rows, and inserting one waits for any other transaction that has inserted the same. So a
change inserts its files as it ends, in the order of their digests. Until then they are pending, and only the
functions here can see them.
"""

from collections.abc import Iterable, Iterator, Mapping

from django.db.models import BinaryField
from django.db.models.functions import Substr

from coordination.db import change, deltas
from coordination.db.bulk import chunks, insert_all
from coordination.db.change import PendingFile
from coordination.errors import Refused
from coordination.models import Blob
from coordination.rules import files, limits

SMALL = 64 * limits.KB  # files up to this size are read many at a time


class Missing(Refused):
    def __init__(self, digest: str) -> None:
        super().__init__(f"The stored file {digest} is missing from the database, or is damaged.")


def put(data: bytes) -> str:
    return put_all([data])[0]


def put_all(contents: Iterable[bytes]) -> list[str]:
    """Stores the contents and returns their digests."""
    named = [(files.digest(data), data) for data in contents]
    _put(dict.fromkeys(dict(named), PendingFile(dict(named).__getitem__)))
    return [name for name, _ in named]


def put_files(digests: Iterable[str], read: files.Read) -> None:
    """Stores files that may be too large to hold at once. `read` must give them until the change ends."""
    _put(dict.fromkeys(digests, PendingFile(read)))


def put_versions(changes: Iterable[files.Change], read: files.Read) -> None:
    """Is `put_files` for what these changes leave, each as a version of the file that it replaces."""
    pending = change.current().files
    for each in changes:
        if each.after:
            pending.setdefault(each.after, PendingFile(read, each.before))


def _put(new: Mapping[str, PendingFile]) -> None:
    if change.under_way():
        change.current().files.update(new)
    else:
        insert(new)


def insert(new: Mapping[str, PendingFile]) -> None:
    """Inserts the files that are not there yet, in the order of their digests, a few megabytes at a time."""
    earlier = {name: file.replaces for name, file in new.items() if file.replaces}
    batch: list[Blob] = []
    weight = 0
    for left, name in zip(reversed(range(len(new))), sorted(new), strict=True):
        data = new[name].read(name)
        batch.append(Blob(digest=files.digest(data), size=len(data), data=data))
        weight += len(data) + limits.KB
        if weight > 4 * limits.MB or not left:
            deltas.shrink(batch, earlier)
            insert_all(batch, unless_there=True)
            batch, weight = [], 0


def is_pending(digest: str) -> bool:
    """Returns whether the current change stores this file, which SQL cannot see yet."""
    return change.under_way() and digest in change.current().files


def _read_pending(digest: str) -> bytes:
    """Reads a pending file. It is not pending meanwhile, since its reader may turn to the database."""
    pending = change.current().files
    file = pending.pop(digest)
    try:
        return file.read(digest)
    finally:
        pending[digest] = file


def sizes(digests: Iterable[str]) -> dict[str, int]:
    """Returns the size of each of these files that is stored."""
    wanted = set(digests)
    pending = {name: len(_read_pending(name)) for name in wanted if is_pending(name)}
    found = (Blob.objects.filter(pk__in=chunk) for chunk in chunks(wanted - pending.keys()))
    return pending | {name: size for rows in found for name, size in rows.values_list("pk", "size")}


def fetch(digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yields each digest with its contents, reading a few megabytes at a time."""
    left = set(digests)
    for name, data in fetch_found(left):
        left.remove(name)
        yield name, data
    if left:
        raise Missing(min(left))


def fetch_found(digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Is `fetch`, but passes over the files that are missing."""
    wanted = set(digests)
    for name in list(filter(is_pending, wanted)):
        wanted.remove(name)
        yield name, _read_pending(name)
    known = sizes(wanted) if len(wanted) > 1 else {}
    large = {name for name in wanted if known.get(name, 0) > SMALL}
    for group in [*chunks(wanted - large, 200), *chunks(large, 1)]:
        rows = list(Blob.objects.filter(pk__in=group).values_list("pk", "base", "data"))
        yield from ((name, bytes(data)) for name, base, data in rows if base is None)
        yield from deltas.rebuild([name for name, base, _ in rows if base])


def read(digest: str) -> bytes:
    return next(fetch([digest]))[1]


class Prefetched:
    """Reads the small ones of these files together, and any other file when it is asked for."""

    def __init__(self, digests: Iterable[str], read_other: files.Read = read) -> None:
        self.sizes, self._read_other = sizes(digests), read_other
        self._small = dict(fetch(name for name, size in self.sizes.items() if size <= SMALL))

    def read(self, digest: str) -> bytes:
        return self._small[digest] if digest in self._small else self._read_other(digest)


def head(digest: str, size: int) -> bytes:
    """Returns the start of a file. Of one that is stored whole, the rest is not loaded."""
    start = Substr("data", 1, size, output_field=BinaryField())
    for data in Blob.objects.filter(pk=digest, base=None).values_list(start, flat=True):
        return bytes(data or b"")
    return read(digest)[:size]
