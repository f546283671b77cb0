"""Stores files by their digests, and reads them as texts, outputs, plans and trees."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from coordination.db.blobs import Missing as Missing
from coordination.db.blobs import Prefetched as Prefetched
from coordination.db.blobs import fetch as fetch
from coordination.db.blobs import fetch_found as fetch_found
from coordination.db.blobs import head as head
from coordination.db.blobs import is_pending as is_pending
from coordination.db.blobs import put as put
from coordination.db.blobs import put_all as put_all
from coordination.db.blobs import put_files as put_files
from coordination.db.blobs import put_versions as put_versions
from coordination.db.blobs import read as read
from coordination.db.blobs import sizes as sizes
from coordination.models import Job
from coordination.plans.spec import Plan
from coordination.rules import files
from coordination.rules.cells import starting_with
from coordination.rules.files import Change, File, Output, Tree

REMEMBERED, SMALL = 10_000, 50  # outputs, and the changes and bases of each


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
    plain: bool = False  # it was read as 0.1.0 did: with no links, submodules, conversions or merged cells

    def encode(self) -> bytes:
        fields = vars(self) | {"tree": {path: file.dump() for path, file in self.tree.items()}}
        if self.plain:
            del fields["plain"]
        return files.canonical(fields)


def source(job: Job) -> Source:
    return _source(job.source)


def plan(job: Job) -> Plan:
    return _plan(job.plan)


def tree(job: Job, bases: Sequence[str]) -> Tree:
    """Returns the snapshot, overlaid with these outputs and everything that they started from."""
    return _tree(job.source, tuple(bases))


def paths_starting_with(start: str, job: Job, bases: Sequence[str]) -> list[str]:
    """Returns those paths of that tree, in a time that does not grow with the snapshot."""
    found = {*starting_with(start, _source_paths(job.source)), *starting_with(start, _paths(tuple(bases)))}
    present = tree(job, bases)
    return [path for path in found if path in present]


def history(heads: Iterable[str]) -> list[Change]:
    """Returns the changes of these outputs and of everything that they started from."""
    return files.history(heads, _remembered_outputs)


# What a digest stands for never changes, so these caches are never stale.

_outputs: dict[str, Output] = {}


def _remembered_outputs(digests: Sequence[str]) -> Mapping[str, Output]:
    """Is `outputs`, but remembers small ones that come few at a time.

    Those are a queue of writers, where each would otherwise cost a query for every one before it.
    """
    known = {name: found for name in digests if (found := _outputs.get(name))}
    loaded = outputs(set(digests) - known.keys())
    if len(loaded) <= SMALL:
        if len(_outputs) >= REMEMBERED:
            _outputs.clear()
        _outputs.update((name, new) for name, new in loaded.items() if len(new.changes + new.bases) <= SMALL)
    return {**known, **loaded}


@lru_cache(maxsize=8)
def _source(digest: str) -> Source:
    fields = {"plain": True} | json.loads(read(digest))
    return Source(**fields | {"tree": {path: File(*file) for path, file in fields["tree"].items()}})


@lru_cache(maxsize=8)
def _source_paths(digest: str) -> list[str]:
    return sorted(_source(digest).tree)


@lru_cache(maxsize=8)
def _paths(bases: tuple[str, ...]) -> list[str]:
    return sorted({change.path for change in history(bases)})


@lru_cache(maxsize=32)
def _plan(digest: str) -> Plan:
    return Plan.model_validate(json.loads(read(digest)))


@lru_cache(maxsize=8)
def _tree(source: str, bases: tuple[str, ...]) -> Tree:
    return files.changed(_source(source).tree, history(bases)) if bases else _source(source).tree
