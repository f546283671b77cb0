"""Reads outputs as text, alone or with what each came from."""

from collections.abc import Iterator, Mapping, Sequence

from coordination import documents
from coordination.db import blobs, store
from coordination.db.bulk import chunks
from coordination.models import Attempt, Job
from coordination.rules import links
from coordination.rules.cells import Cell
from coordination.rules.files import Output
from coordination.rules.inputs import INPUT_BYTES, as_texts, own_reads
from coordination.screening import Case

AT_ONCE = 200  # outputs whose small files are read together

Digests = Mapping[str, str]  # by path


def cases_of(job: Job, attempts: Sequence[Attempt]) -> Iterator[Case]:
    """Yields each attempt's output with its inputs as the attempt saw them. Select `order` with them."""
    for chunk in chunks(attempts, AT_ONCE):
        outputs = _outputs([attempt.output for attempt in chunk])
        written = list(map(_written, outputs))
        given = [_given(job, attempt, output) for attempt, output in zip(chunk, outputs, strict=True)]
        files = _prefetched([*written, *given])
        for attempt, after, before in zip(chunk, written, given, strict=True):
            inputs = documents.read_inputs(
                (path, files.read(name))
                for path, name in before.items()
                if not documents.is_background(path, files.sizes.get(name, 0))
            )
            order, unread = attempt.order, attempt.unread or ()
            yield Case(_texts(files, after), inputs.texts, order.variables, order.task, unread, inputs.scans)


def texts_of(outputs: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yields the text files of each of these outputs, by path."""
    for chunk in chunks(outputs, AT_ONCE):
        written = list(map(_written, _outputs(chunk)))
        files = _prefetched(written)
        yield from (_texts(files, digests) for digests in written)


def without_large(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Leaves out the attempts that wrote a file too large to load while a person waits."""
    written = list(map(_written, _outputs([attempt.output for attempt in attempts])))
    sizes = blobs.sizes(name for digests in written for name in digests.values())
    large = {name for name, size in sizes.items() if size > INPUT_BYTES}
    return [
        each for each, digests in zip(attempts, written, strict=True) if large.isdisjoint(digests.values())
    ]


def _outputs(digests: Sequence[str]) -> list[Output]:
    found = store.outputs(filter(None, digests))
    return [found[name] if name else Output() for name in digests]


def _written(output: Output) -> Digests:
    return {change.path: change.after for change in output.changes if change.after}


def _given(job: Job, attempt: Attempt, output: Output) -> Digests:
    """Returns the files that the order reads, and the earlier version of each file that it changed."""
    given = {}
    if reads := attempt.order.reads:
        tree = store.tree(job, attempt.bases)
        paths = own_reads(reads, lambda pattern: Cell([pattern]).select(tree))
        given = links.followed(paths, tree.get)
    return given | {change.path: change.before for change in output.changes if change.before}


def _prefetched(wanted: Sequence[Digests]) -> store.Prefetched:
    return store.Prefetched(name for digests in wanted for name in digests.values())


def _texts(files: store.Prefetched, digests: Digests) -> dict[str, str]:
    return as_texts((path, files.read(name)) for path, name in digests.items())
