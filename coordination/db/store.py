"""Stores file contents by SHA-256. They live in the database, so a hand-in is one transaction."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache

from django.db.models import BinaryField
from django.db.models.functions import Substr

from coordination.db.bulk import chunks, insert_all
from coordination.errors import Refused
from coordination.models import Blob, Job
from coordination.plans.spec import Plan
from coordination.rules import files, limits
from coordination.rules.files import Change, File, Output, Tree


class Missing(Refused):
    def __init__(self, digest: str) -> None:
        super().__init__(f"The stored file {digest} is missing from the database.")


def put(data: bytes) -> str:
    return put_all([data])[0]


def put_all(contents: Iterable[bytes]) -> list[str]:
    """Stores the contents and returns their digests. It holds only a few megabytes at a time."""
    names: list[str] = []
    pending: list[Blob] = []
    weight = 0
    for data in contents:
        names.append(files.digest(data))
        pending.append(Blob(digest=names[-1], size=len(data), data=data))
        weight += len(data) + limits.KB
        if weight > 4 * limits.MB:
            insert_all(pending, unless_there=True)
            pending, weight = [], 0
    insert_all(pending, unless_there=True)
    return names


def sizes(digests: Iterable[str]) -> dict[str, int]:
    """Returns the size of each of these files that is stored."""
    found = (Blob.objects.filter(pk__in=chunk).values_list("pk", "size") for chunk in chunks(set(digests)))
    return {name: size for rows in found for name, size in rows}


def fetch(digests: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yields each digest with its contents, reading a few megabytes at a time."""
    wanted = set(digests)
    known = sizes(wanted) if len(wanted) > 1 else {}
    large = {name for name in wanted if known.get(name, 0) > 64 * limits.KB}
    for group in [*chunks(wanted - large, 200), *chunks(large, 1)]:
        found = dict(Blob.objects.filter(pk__in=group).values_list("pk", "data"))
        for name in group:
            if name not in found:
                raise Missing(name)
            yield name, bytes(found[name])


def read(digest: str) -> bytes:
    return next(fetch([digest]))[1]


def head(digest: str, size: int) -> bytes:
    """Returns the start of a file, without loading the rest."""
    start = Substr("data", 1, size, output_field=BinaryField())
    for data in Blob.objects.filter(pk=digest).values_list(start, flat=True):
        return bytes(data or b"")
    raise Missing(digest)


def text(digest: str) -> str:
    """Returns a brief or a log. An attempt that has none has an empty digest."""
    return read(digest).decode(errors="replace") if digest else ""


def outputs(digests: Iterable[str]) -> Mapping[str, Output]:
    return {name: Output.decode(data) for name, data in fetch(digests)}


def output(digest: str) -> Output:
    return Output.decode(read(digest)) if digest else Output()


@dataclass(frozen=True)
class Source:
    """A job's snapshot, and where it came from."""

    folder: str
    tree: Tree
    ignore: Sequence[str] = ()
    hidden: Sequence[str] = ()
    commit: str = ""
    prefix: str = ""
    skills: Mapping[str, str] = field(default_factory=dict)  # the digests of the plan's manuals, by name

    def encode(self) -> bytes:
        return files.canonical(asdict(self))


def source(job: Job) -> Source:
    return _source(job.source)


def plan(job: Job) -> Plan:
    return _plan(job.plan)


def tree(job: Job, bases: Sequence[str]) -> Tree:
    """Returns the snapshot, overlaid with these outputs and everything that they started from."""
    return _tree(job.source, tuple(bases))


def history(heads: Iterable[str]) -> list[Change]:
    """Returns the changes of these outputs and of everything that they started from."""
    return files.history(heads, outputs)


# What a digest stands for never changes, so these caches are never stale.


@lru_cache(maxsize=8)
def _source(digest: str) -> Source:
    fields = json.loads(read(digest))
    return Source(**fields | {"tree": {path: File(*file) for path, file in fields["tree"].items()}})


@lru_cache(maxsize=32)
def _plan(digest: str) -> Plan:
    return Plan.model_validate(json.loads(read(digest)))


@lru_cache(maxsize=8)
def _tree(source: str, bases: tuple[str, ...]) -> Tree:
    return files.changed(_source(source).tree, history(bases)) if bases else _source(source).tree
